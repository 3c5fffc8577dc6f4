#pragma once

#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/rung.h"
#include "schedule/scheduler.h"

namespace stretto {

// Asynchronous successive halving (Li et al., MLSys 2020). A trial that falls behind at a rung is
// stopped. With "promote" it is paused instead, and resumes if it comes to be among the best there;
// where it cannot be paused, it is judged as without.
class Asha final : public Scheduler {
 public:
  Asha(const Spec& spec, Objective objective, std::uint64_t seed);

  void on_plan(std::optional<std::uint64_t> trials) override {
    planned_ = trials.value_or(UINT64_MAX);
  }
  Decision on_report(TrialId trial, const Report& report) override;
  void on_phase(TrialId trial, Phase phase) override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;
  bool exhausted(const Report& report) const override;
  std::optional<FirstRung> first_rung() const override;
  bool pauses() const override { return promote_; }

 private:
  // A bracket's rungs, in rising order.
  using Ladder = std::vector<Rung>;

  struct TrialState {
    std::size_t bracket = 0;
    // One bit for each rung in which the trial has a score.
    std::uint64_t scored = 0;
    std::size_t latest_rung = 0;
    double latest_score = 0;
    // It was told to pause there, and has not yet: a rerun must not slip past the rung.
    bool owes_pause = false;
  };

  std::size_t draw_bracket(std::size_t trial_index) const;
  Decision judge(TrialId trial, bool behind, bool can_pause);

  ProgressReader progress_;
  std::uint64_t seed_;
  double max_t_;
  bool stop_last_trials_;
  bool promote_;
  std::vector<Ladder> brackets_;
  std::vector<TrialState> trials_;
  std::uint64_t planned_ = UINT64_MAX;
  bool any_completed_ = false;
};

}  // namespace stretto
