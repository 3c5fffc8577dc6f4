#pragma once

#include <vector>

#include "schedule/rung.h"
#include "schedule/scheduler.h"

namespace stretto {

// Asynchronous successive halving (Li et al., MLSys 2020). A trial that falls behind at a rung is
// stopped. With "promote" it is paused instead, and resumes if it comes to be among the best there;
// where it cannot be paused, it is judged as without.
class Asha final : public Scheduler {
 public:
  Asha(const Spec& spec, Objective objective, std::uint64_t seed);

  Decision on_result(TrialId trial, const Row& row) override;
  void on_paused(TrialId trial) override;
  void on_unpaused(TrialId trial) override;
  void on_completed(TrialId /*trial*/) override { any_completed_ = true; }
  std::optional<TrialId> next_to_resume(bool last_call) const override;
  bool exhausted(const Row& row) const override;
  std::optional<FirstRung> first_rung() const override;
  bool pauses() const override { return promote_; }

 private:
  // Rungs in rising order.
  using Bracket = std::vector<Rung>;

  struct Entrant {
    std::size_t bracket = 0;
    // One bit for each rung in which the trial has a score.
    std::uint64_t scored = 0;
    std::size_t latest_rung = 0;
    double latest_merit = 0;
    bool paused = false;
  };

  Entrant& entrant(TrialId trial);
  std::size_t draw_bracket(std::size_t trial_index) const;
  Decision judge(Rung& rung, Standing standing, bool can_pause);

  Objective objective_;
  std::uint64_t seed_;
  std::string time_attr_;
  double max_t_;
  bool stop_last_trials_;
  bool promote_;
  std::vector<Bracket> brackets_;
  std::vector<Entrant> entrants_;
  bool any_completed_ = false;
};

}  // namespace stretto
