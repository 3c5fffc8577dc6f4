// Metrics that the run depends on and that never come, or do not come as numbers.
#include <algorithm>
#include <set>

#include "core/text.h"
#include "diagnose/check.h"
#include "search/searcher.h"

namespace stretto {
namespace {

constexpr std::size_t kMostNames = 200;
// A metric may come only now and then, or only from some configs, so absence takes some evidence.
constexpr std::uint64_t kReportsToSuspect = 10;
constexpr std::size_t kTrialsWithoutMetric = 3;

class MetricCheck final : public Check {
 public:
  MetricCheck(const RunState& run, const Settings& settings) : Check(run) {
    const Objective objective = settings.effective_objective();
    const std::string& target = objective.metric;
    if (!target.empty()) awaited_.push_back({target, true});
    for (const Objective& own : search_objectives({settings.searcher, {}, objective})) {
      if (own.metric != target) awaited_.push_back({own.metric, true});
    }
    for (const Constraint& constraint : settings.constraints) {
      if (constraint.metric != target) awaited_.push_back({constraint.metric, true});
    }
    for (const Spec& rule : settings.stop_rules) {
      const std::string metric = rule.string("metric");
      if (!metric.empty() && metric != target && metric != "done")
        awaited_.push_back({metric, false});
    }
  }

  void on_report(const Trial& trial, const Report& report, NewFindings& out) override {
    check_is_number(trial, report, out);
    std::erase_if(awaited_, [&](const Awaited& awaited) {
      return report.number(awaited.name) || report.metrics.find(awaited.name) != nullptr;
    });
    if (awaited_.empty()) return;
    for (const auto& [name, value] : flatten(report.metrics)) {
      if (names_seen_.size() < kMostNames) names_seen_.insert(name);
    }
    if (report.sequence != kReportsToSuspect) return;
    for (const Awaited& awaited : awaited_) {
      if (!awaited.is_target || seems_misspelt(awaited)) out.push_back({missing(awaited), {}});
    }
  }

  void on_trial_end(const Trial& trial, NewFindings& out) override {
    if (trial.status != TrialStatus::terminated || trial.stop_reason >= StopReason::time_budget)
      return;
    ++trials_ended_;
    for (const Awaited& awaited : awaited_) {
      if (trials_ended_ >= kTrialsWithoutMetric || seems_misspelt(awaited)) conclude(awaited, out);
    }
  }

  void on_run_end(NewFindings& out) override {
    if (trials_ended_ == 0) return;
    for (const Awaited& awaited : awaited_) conclude(awaited, out);
  }

 private:
  struct Awaited {
    std::string name;
    bool is_target = false;
  };

  void check_is_number(const Trial& trial, const Report& report, NewFindings& out) const {
    const std::string& target = state().objective().metric;
    const Value* value = target.empty() ? nullptr : report.metrics.find(target);
    if (value == nullptr || value->number() || state().has_finding("metric-not-a-number", ""))
      return;
    out.push_back(
        {{.code = "metric-not-a-number",
          .evidence = format("{} reported {}={}, which is not a number. Such reports are kept, but "
                             "are not ranked.",
                             state().id_of(trial.id), target, brief_text(*value)),
          .fix = "Report one number, or leave the metric out of a report that has none.",
          .trials = {trial.id}},
         {}});
  }

  bool seems_misspelt(const Awaited& awaited) const {
    return std::ranges::any_of(
        names_seen_, [&](const std::string& name) { return looks_misspelt(awaited.name, name); });
  }

  void conclude(const Awaited& awaited, NewFindings& out) const {
    // Trials that report nothing at all may be run for their side effects.
    const bool fatal =
        awaited.is_target && state().settings().strict_metric && !names_seen_.empty();
    out.push_back({missing(awaited), fatal ? std::optional(Ending::metric_missing) : std::nullopt});
  }

  Finding missing(const Awaited& awaited) const {
    const std::vector<std::string> names(names_seen_.begin(), names_seen_.end());
    const auto closest = nearest(awaited.name, names);
    const std::string seen = closest ? format("Reported so far: {}. The nearest is '{}'.",
                                              join_some(names, 20), *closest)
                                     : "No trial has reported any metric.";
    if (awaited.is_target && names == std::vector<std::string>{"_metric"}) {
      return {.code = "metric-missing",
              .evidence = format("The target metric is '{}', but the trials give a bare number, "
                                 "which is recorded as '_metric'.",
                                 awaited.name),
              .fix = format(R"(Return or report a dict, as in {{"{}": value}}.)", awaited.name)};
    }
    if (awaited.is_target) {
      return {.code = "metric-missing",
              .evidence =
                  format("No trial has reported the target metric '{}'. {}", awaited.name, seen),
              .fix = format(
                  R"(Set metric= to a name that is reported, or call tune.report({{"{}": ...}}).)",
                  awaited.name)};
    }
    return {.code = "stop-key-missing",
            .subject = awaited.name,
            .evidence = format("No trial has reported '{}', so the stop rule on it cannot act. {}",
                               awaited.name, seen),
            .fix = "Name a reported metric in stop=, or training_iteration."};
  }

  std::vector<Awaited> awaited_;
  std::set<std::string> names_seen_;
  std::size_t trials_ended_ = 0;
};

}  // namespace

std::unique_ptr<Check> make_metric_check(const RunState& run, const Settings& settings) {
  return std::make_unique<MetricCheck>(run, settings);
}

}  // namespace stretto
