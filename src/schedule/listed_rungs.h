#pragma once

#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/scheduler.h"
#include "schedule/split_ranking.h"

namespace stretto {

// Halving by stopping, as a sweep file's `early_terminate` means it. The rungs are listed. A trial
// is ranked with itself counted, and again at each report until the next rung, as rivals arrive.
class ListedRungs final : public Scheduler {
 public:
  ListedRungs(const Spec& spec, Objective objective);

  Decision on_report(TrialId trial, const Report& report) override;
  void on_phase(TrialId trial, Phase phase) override;
  std::optional<FirstRung> first_rung() const override;

 private:
  struct Level {
    double time = 0;
    SplitRanking<double> scores;
  };
  struct TrialState {
    std::size_t levels_reached = 0;
    double score_at_level = 0;
    double best_score = -HUGE_VAL;
  };

  ProgressReader progress_;
  double share_kept_;
  // A trial is judged by its value at the rung, and not by its best so far.
  bool strict_;
  std::vector<Level> levels_;
  std::vector<TrialState> trials_;
};

}  // namespace stretto
