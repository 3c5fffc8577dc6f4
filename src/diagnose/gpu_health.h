#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "state/run_state.h"
#include "wire/messages.h"

namespace stretto {

// Finds a GPU that fails trials which would work on another.
//
// Counting failures cannot show that: configs that fail at once all land on the one GPU that is
// free. So a GPU that fails several trials in a row is set aside while one of them runs again
// elsewhere. If that works the GPU is bad, and if not it is used again.
class GpuHealth {
 public:
  explicit GpuHealth(const RunState& run) : run_(run) {}

  struct Advice {
    std::optional<GpuChanged> change;
    std::optional<Finding> finding;
    std::vector<TrialId> run_again;
  };

  // Call it after the entry has been applied to the run.
  void observe(const Entry& entry);
  std::optional<Advice> take_advice();
  Advice on_occupied(NodeId node, const OccupiedGpu& occupied) const;

 private:
  using Gpu = std::pair<NodeId, std::uint32_t>;
  struct Streak {
    std::vector<TrialId> trials;
    std::string error;
    bool is_broken = false;
  };

  void on_success(const Trial& trial);
  void on_failure(const Trial& trial, const Failure& failure);
  Advice verdict_on(Gpu gpu, const Streak& streak) const;
  std::string name_of(Gpu gpu) const;

  const RunState& run_;
  std::map<Gpu, Streak> streaks_;
  // Those whose streak has become long enough.
  std::vector<Gpu> suspects_;
  // The trials that run again elsewhere, each with the GPU that waits for the outcome.
  std::map<TrialId, Gpu> tests_;
  std::deque<Advice> advice_;
  // It doubles after each false alarm.
  std::size_t failures_to_suspect_ = 3;
};

}  // namespace stretto
