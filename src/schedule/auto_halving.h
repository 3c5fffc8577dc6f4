#pragma once

#include <limits>
#include <set>
#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/rung.h"
#include "schedule/scheduler.h"

namespace stretto {

// The scheduler named "auto": asynchronous halving that learns from the trials how long they are
// and whether they can pause. docs/schedulers.md gives its rules, and the reasons for them.
class AutoHalving final : public Scheduler {
 public:
  AutoHalving(const Spec& spec, Objective objective);

  void on_plan(std::optional<std::uint64_t> trials) override {
    planned_ = trials.value_or(UINT64_MAX);
  }
  void on_phase(TrialId trial, Phase phase) override;
  Decision on_report(TrialId trial, const Report& report) override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;
  bool exhausted(const Report& report) const override {
    return progress_.has_reached(report, max_t_);
  }

 private:
  static constexpr double kNoScore = -std::numeric_limits<double>::infinity();

  // A rung, with the standings that trials had on reaching it.
  struct Level {
    double time = 0;
    // Two divisions of them. A trial must be among the fewer leaders to go on, and is paused again
    // only once it has left the more, so that one at the divide does not stop and start.
    SplitRanking<Standing> strict;
    SplitRanking<Standing> lenient;
    double best = kNoScore;
    // The least that any of the champions had here.
    double champions_score = -kNoScore;
    PausedQueue paused;

    void record(Standing standing, bool among_first_rungs);
  };

  struct TrialState {
    double best = kNoScore;
    double best_at_rung = kNoScore;
    // At each rung that it has reached.
    std::vector<double> scores;
    // It was resumed for want of a better trial, and runs as far as the next rung.
    bool excused = false;

    double score() const { return scores.empty() ? kNoScore : scores.back(); }
  };

  void enter(TrialId trial, std::size_t rungs);
  void on_completed(TrialId trial);
  double earliest_time() const;
  bool is_near_the_end(double time) const;
  bool goes_on(const Level& level, Standing standing, bool leniently) const;

  ProgressReader progress_;
  double max_t_;
  std::vector<Level> levels_;
  std::vector<TrialState> trials_;
  // The best few of those that have run their course.
  std::set<Standing> champions_;
  std::uint64_t planned_ = UINT64_MAX;
  std::uint64_t cut_short_ = 0;
  double furthest_ = 0;
  bool any_completed_ = false;
};

}  // namespace stretto
