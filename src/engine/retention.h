#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "state/ranking.h"

namespace stretto {

// Decides which checkpoints to delete. One that a trial may yet resume from always stays, and so
// does one that is, or may turn out to be, the run's best.
class Retention {
 public:
  explicit Retention(const RunState& run) : run_(run) {}

  // Call it after the entry has been applied to the run.
  void observe(const Entry& entry);
  // Those beyond the limits. Record their removal, and ask again until there are none.
  std::vector<CheckpointRemoved> take_surplus();
  // Set if a limit is passed and not enforced, since no checkpoint has the metric to rank it by.
  bool lacks_metric() const { return lacks_metric_; }

 private:
  // Best first, and of equals the earlier trial's newer one.
  struct Rank {
    double loss = 0;
    TrialId trial{};
    std::int64_t age = 0;

    auto operator<=>(const Rank&) const = default;
    std::uint32_t index() const { return static_cast<std::uint32_t>(-age); }
  };

  void touch(TrialId id);
  void challenge(const Trial& trial);
  bool may_be_runs_best(const Trial& trial, std::uint32_t index) const;
  bool is_needed(const Trial& trial, std::uint32_t index) const;
  bool can_rank(const Objective& objective);
  void add_beyond_trial_limit(const Trial& trial, std::vector<CheckpointRemoved>& surplus);
  void rank_in_run(const Trial& trial);
  std::vector<CheckpointRemoved> beyond_run_limit();

  const RunState& run_;
  // Trials whose checkpoints, or whose need for them, may have changed.
  std::set<TrialId> touched_;
  std::map<TrialId, TrialId> sources_;
  // For each tier, the trial with the best report of those that have ended.
  std::array<std::optional<TrialId>, kTiers> champions_;
  bool lacks_metric_ = false;

  // For the run's limit. The second leaves out what a trial that has not ended needs, so
  // that any number of paused trials cost nothing.
  std::set<Rank> all_;
  std::set<Rank> removable_;
  std::map<TrialId, std::vector<Rank>> ranks_of_;
};

}  // namespace stretto
