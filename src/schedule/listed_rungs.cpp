#include <algorithm>
#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/scheduler.h"
#include "schedule/split_ranking.h"

namespace stretto {
namespace {

// Halving by stopping, as a sweep file's `early_terminate` means it. The rungs are listed. A trial
// is ranked with itself counted, and again at each report until the next rung, as rivals arrive.
class ListedRungs final : public Scheduler {
 public:
  explicit ListedRungs(const SchedulerTask& task);

  void learn(TrialId trial, const Report& report) override;
  Decision decide(TrialId trial, const Report& report) const override;
  void on_phase(TrialId trial, Phase phase) override;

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

ListedRungs::ListedRungs(const SchedulerTask& task)
    : Scheduler(task),
      progress_(task),
      share_kept_(1 / task.spec.real("reduction_factor")),
      strict_(task.spec.flag("strict")) {
  const List* times = task.spec.options.find("rungs")->sequence();
  require(times != nullptr && !times->empty(), "The rungs must be a list of numbers.");
  require(share_kept_ > 0 && share_kept_ < 1, "The reduction_factor must be above 1.");
  for (const Value& time : *times) levels_.push_back({time.number().value_or(0)});
  own_traits().first_rung = {levels_.front().time, "min_iter"};
}

void ListedRungs::learn(TrialId trial, const Report& report) {
  const auto reading = progress_.read(report);
  if (!reading || reading->diverged) return;
  TrialState& state = trials_[index_of(trial)];
  state.best_score = std::max(state.best_score, reading->score);
  std::size_t& reached = state.levels_reached;
  for (; reached < levels_.size() && reading->time >= levels_[reached].time; ++reached) {
    SplitRanking<double>& scores = levels_[reached].scores;
    const auto count = static_cast<double>(scores.size() + 1);
    scores.add(reading->score, static_cast<std::size_t>(share_kept_ * count) + 1);
    state.score_at_level = reading->score;
  }
}

Decision ListedRungs::decide(TrialId trial, const Report& report) const {
  const auto reading = progress_.read(report);
  if (!reading) return {};
  const TrialState& state = trials_[index_of(trial)];
  const std::size_t reached = state.levels_reached;
  // Only a trial that has diverged comes to a rung without entering it.
  if (reached < levels_.size() && reading->time >= levels_[reached].time) return kStopEarly;
  if (reached == 0) return {};
  const double score = strict_ ? state.score_at_level : state.best_score;
  return levels_[reached - 1].scores.is_leader(score) ? Decision{} : kStopEarly;
}

void ListedRungs::on_phase(TrialId trial, Phase /*phase*/) {
  if (index_of(trial) == trials_.size()) trials_.emplace_back();
}

// Users reach it only through a sweep file's key of this name.
SchedulerKind describe_early_terminate() {
  return {{"early_terminate",
           {},
           "",
           {time_attr_option("training_iteration"),
            {"rungs"},
            {"reduction_factor", 3},
            {"strict", true}}},
          scheduler_of<ListedRungs>};
}
const Registered<SchedulerKind> early_terminate(describe_early_terminate);

}  // namespace
}  // namespace stretto
