// A scheduler that cannot do its work with these trials.
#include <algorithm>

#include "core/text.h"
#include "diagnose/check.h"

namespace stretto {
namespace {

constexpr std::size_t kTrialsToBeSure = 5;

class SchedulerCheck final : public Check {
 public:
  SchedulerCheck(const RunState& run, const Scheduler& scheduler)
      : Check(run),
        time_attr_(scheduler.traits().first_rung ? scheduler.traits().time_attr : ""),
        rung_(scheduler.traits().first_rung.value_or(FirstRung{})) {}

  void on_report(const Trial& trial, const Report& report, NewFindings& /*out*/) override {
    if (time_attr_.empty()) return;
    const auto time = report.number(time_attr_);
    if (!time) return;
    furthest_ = std::max(furthest_.value_or(*time), *time);
    if (*time < rung_.time || !report.number(state().objective().metric)) return;
    judged_.resize(std::max<std::size_t>(judged_.size(), index_of(trial.id) + 1));
    const bool first_judgement = !judged_[index_of(trial.id)];
    judged_[index_of(trial.id)] = true;
    // Work done after a judgement is work that the scheduler could have saved.
    can_act_ = can_act_ || !first_judgement || report.verdict == Verdict::pause;
  }

  void on_trial_end(const Trial& trial, NewFindings& out) override {
    if (trial.completed() && ++completed_ == kTrialsToBeSure) conclude(out);
  }

  void on_run_end(NewFindings& out) override {
    if (completed_ > 0) conclude(out);
  }

 private:
  void conclude(NewFindings& out) const {
    if (time_attr_.empty() || can_act_) return;
    Finding finding{.code = "scheduler-cannot-act"};
    if (!furthest_) {
      finding.evidence =
          format("No trial reports '{}', by which the scheduler measures time.", time_attr_);
      finding.fix = "Report it after each epoch, or set time_attr to something that is reported.";
    } else if (*furthest_ < rung_.time) {
      finding.evidence = format(
          "Trials end by {}={:g}, before the first rung at {:g}, so the scheduler "
          "never judges any.",
          time_attr_, *furthest_, rung_.time);
      finding.fix = format("Lower {}, or call tune.report() after each epoch.", rung_.option);
    } else if (!judged_.empty()) {
      finding.evidence = format(
          "Trials report '{}' only once from the first rung ({}={:g}) on, when their "
          "work is done, so stopping them saves nothing.",
          state().objective().metric, time_attr_, rung_.time);
      finding.fix =
          "Report it after each epoch, inside the training loop, or remove the scheduler.";
    } else {
      return;  // The metric check covers a metric that never comes.
    }
    out.push_back({finding, {}});
  }

  // Empty for a scheduler that has no fixed rung.
  std::string time_attr_;
  FirstRung rung_;
  std::optional<double> furthest_;
  std::vector<bool> judged_;
  bool can_act_ = false;
  std::size_t completed_ = 0;
};

}  // namespace

std::unique_ptr<Check> make_scheduler_check(const RunState& run, const Scheduler& scheduler) {
  return std::make_unique<SchedulerCheck>(run, scheduler);
}

}  // namespace stretto
