#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "schedule/progress_reader.h"
#include "schedule/scheduler.h"

namespace stretto {
namespace {

// Stops a trial whose best score so far is below a percentile of what the completed trials scored
// at the same time. Optuna's median and percentile pruners decide alike.
class PercentileRule final : public Scheduler {
 public:
  explicit PercentileRule(const SchedulerTask& task)
      : Scheduler(task),
        progress_(task),
        share_(task.spec.real("percentile") / 100),
        startup_trials_(task.spec.real("startup_trials")),
        grace_period_(task.spec.real("grace_period")),
        interval_(task.spec.real("interval")),
        least_rivals_(task.spec.real("min_samples_required")) {
    require(share_ >= 0 && share_ <= 1, "percentile must be from 0 to 100, not {:g}.",
            100 * share_);
    require(interval_ > 0, "interval must be above 0, not {:g}.", interval_);
    require(startup_trials_ >= 0 && grace_period_ >= 0 && least_rivals_ >= 1,
            "startup_trials and grace_period must be at least 0, and min_samples_required 1.");
    own_traits().first_rung = {grace_period_};
  }

  void learn(TrialId trial, const Report& report) override {
    is_due_ = false;
    const auto reading = progress_.read(report);
    if (!reading) return;
    Course& course = open_[trial];
    // A trial that runs again repeats its reports.
    while (!course.empty() && course.back().sequence >= report.sequence) course.pop_back();
    const Mark before = course.empty() ? Mark{} : course.back();
    const double score = reading->diverged ? NAN : reading->score;
    course.push_back({report.sequence, reading->time, score, std::fmax(before.best, score)});
    const auto round_of = [&](double time) {
      return std::floor((time - grace_period_) / interval_);
    };
    is_due_ = reading->time >= grace_period_ && round_of(reading->time) > round_of(before.time);
  }

  Decision decide(TrialId trial, const Report& /*report*/) const override {
    if (!is_due_ || static_cast<double>(completed_) < std::max(startup_trials_, 1.0)) return {};
    const Mark& now = open_.at(trial).back();
    return std::isnan(now.best) || now.best < bar_at(now.time) ? kStopEarly : Decision{};
  }

  void on_phase(TrialId trial, Phase phase) override {
    if (phase == Phase::paused) paused_.insert(trial);
    if (phase != Phase::paused) paused_.erase(trial);
    if (!has_ended(phase)) return;
    const auto ended = open_.extract(trial);
    if (phase != Phase::completed) return;
    ++completed_;
    for (const Mark& mark : ended ? ended.mapped() : Course()) {
      Rivals& rivals = rivals_[mark.time];
      ++rivals.count;
      if (!std::isnan(mark.score))
        rivals.scores.insert(std::ranges::upper_bound(rivals.scores, mark.score), mark.score);
    }
  }

  // Only another scheduler can have paused these, before a restore.
  std::optional<TrialId> next_to_resume(SlotDemand /*demand*/) const override {
    return paused_.first();
  }

 private:
  struct Mark {
    std::uint64_t sequence = 0;
    double time = -HUGE_VAL;
    double score = NAN;
    double best = NAN;
  };
  using Course = std::vector<Mark>;

  struct Rivals {
    // Those with NaN count too, and have no score.
    std::size_t count = 0;
    std::vector<double> scores;
  };

  double bar_at(double time) const {
    const auto found = rivals_.find(time);
    if (found == rivals_.end() || static_cast<double>(found->second.count) < least_rivals_ ||
        found->second.scores.empty())
      return NAN;
    const std::vector<double>& scores = found->second.scores;
    const double position = (1 - share_) * static_cast<double>(scores.size() - 1);
    const double below = scores[static_cast<std::size_t>(position)];
    const double above = scores[static_cast<std::size_t>(std::ceil(position))];
    return below == above ? below : std::lerp(below, above, position - std::floor(position));
  }

  ProgressReader progress_;
  double share_;
  double startup_trials_;
  double grace_period_;
  double interval_;
  double least_rivals_;
  // The latest report was its trial's first in an interval.
  bool is_due_ = false;
  std::size_t completed_ = 0;
  std::unordered_map<TrialId, Course> open_;
  std::map<double, Rivals> rivals_;
  TrialSet paused_;
};

SchedulerKind describe_percentile_rule() {
  return {{"percentile",
           {},
           "Stops a trial whose best value is worse than the completed trials' at the same time",
           {time_attr_option("training_iteration"),
            {"percentile", 50, "A trial goes on while it is among the best this many percent"},
            {"startup_trials", 5, "No trial is stopped until this many have completed"},
            {"grace_period", 0, "No trial is judged before this time"},
            {"interval", 1, "The time between a trial's comparisons"},
            {"min_samples_required", 1, "How many trials must have a value at that time"}}},
          scheduler_of<PercentileRule>};
}
const Registered<SchedulerKind> percentile_rule(describe_percentile_rule);

}  // namespace
}  // namespace stretto
