#include "report/summary.h"

#include <cmath>

#include "core/text.h"
#include "os/clock.h"
#include "state/ranking.h"
#include "state/waiting.h"
#include "view/findings.h"
#include "view/front.h"

namespace stretto {

std::string state_of(const RunView& view) {
  const auto& ended = view.state().ended();
  if (!ended) return view.live() ? "running" : "killed";
  switch (ended->ending) {
    case Ending::completed:
    case Ending::drained:
    case Ending::time_budget:
    case Ending::stopper: return "finished";
    case Ending::interrupted: return "interrupted";
    default: return "stopped";
  }
}

double seconds_of(const RunView& view) {
  return view.state().elapsed(view.live() ? unix_now() : view.state().latest_time());
}

Status status_now(const RunView& view) {
  const RunState& run = view.state();
  Status status = status_of(run, {}, view.live() ? unix_now() : run.latest_time(), 0, !view.live());
  if (!view.live()) status.queue = state_of(view) == "finished" ? "" : queue_summary(run, false);
  return status;
}

const Trial* leader_of(const RunState& run) {
  const auto best = leaders(run, 1);
  return best.empty() ? nullptr : best[0];
}

std::array<std::string, 2> output_paths(const RunView& view, const Trial& trial) {
  std::array<std::string, 2> paths = {"stdout", "stderr"};
  const Value* chosen = view.state().settings().frontend.find("output_files");
  if (const List* names = chosen != nullptr ? chosen->sequence() : nullptr;
      names != nullptr && names->size() == 2)
    paths = {to_text(names->front()), to_text(names->back())};
  for (std::string& path : paths) {
    if (!path.starts_with('/')) path = format("{}/{}", trial.path_in(view.location().folder), path);
  }
  return paths;
}

List findings_of(const RunState& run) {
  List findings;
  for (const Finding& finding : run.findings()) {
    List trials;
    for (const TrialId id : finding.trials) trials.emplace_back(run.id_of(id));
    findings.emplace_back(Dict{{"code", finding.code},
                               {"evidence", finding.evidence},
                               {"fix", finding.fix},
                               {"details", finding.details},
                               {"trials", std::move(trials)},
                               {"resolved", is_resolved(run, finding)}});
  }
  return findings;
}

Value forecast_summary(const Trial& trial) {
  if (!trial.forecast || trial.completed()) return {};
  const ValueForecast& forecast = *trial.forecast;
  return Dict{{"iteration", static_cast<std::int64_t>(forecast.sequence)},
              {"expected", forecast.expected},
              {"low", std::min(forecast.at_worst, forecast.at_best)},
              {"high", std::max(forecast.at_worst, forecast.at_best)}};
}

Value trial_summary(const RunView& view, const Trial& trial) {
  const std::string folder = trial.path_in(view.location().folder);
  return Dict{{"trial_id", view.state().id_of(trial.id)},
              {"number", std::int64_t{index_of(trial.id)}},
              {"status", std::string(name_of(trial.status))},
              {"outcome", std::string(name_of(outcome_in(view.state(), trial)))},
              {"iterations", static_cast<std::int64_t>(trial.sequence())},
              {"config", trial.shown_config()},
              {"metrics", trial.last ? trial.last->metrics : Value(Dict{})},
              {"forecast", forecast_summary(trial)},
              {"path", folder},
              {"checkpoint", trial.checkpoints.empty()
                                 ? Value()
                                 : Value(format("{}/{}", folder,
                                                checkpoint_name(trial.checkpoints.back().index)))},
              {"error", trial.status == TrialStatus::failed && trial.failure
                            ? Value(trial.failure->details())
                            : Value()}};
}

Value best_report_summary(RunView& view, const Trial& trial, const Objective& objective) {
  Value summary = trial_summary(view, trial);
  const auto best = view.best_report(trial.id, objective);
  if (!best) return summary;
  Dict& fields = *summary.as<Dict>();
  set(fields, "config", trial.config_at(best->sequence));
  set(fields, "metrics", best->metrics);
  set(fields, "iteration", static_cast<std::int64_t>(best->sequence));
  set(fields, "value", best->number(objective.metric).value_or(NAN));
  auto last = objective.metric == view.state().objective().metric ? trial.value : std::nullopt;
  for (const Report& report : last ? std::vector<Report>() : view.reports(trial.id)) {
    if (const auto value = report.number(objective.metric)) last = value;
  }
  set(fields, "last_value", last.value_or(NAN));
  if (const auto saved = view.best_report(trial.id, objective, true)) {
    set(fields, "checkpoint",
        format("{}/{}", trial.path_in(view.location().folder),
               checkpoint_name(saved->checkpoint.value_or(0))));
    set(fields, "checkpoint_iteration", static_cast<std::int64_t>(saved->sequence));
  }
  return summary;
}

Dict run_progress(const RunView& view) {
  const RunState& run = view.state();
  Dict counts;
  for (const TrialStatus status : {TrialStatus::pending, TrialStatus::running, TrialStatus::paused,
                                   TrialStatus::terminated, TrialStatus::failed})
    counts.push_back({std::string(name_of(status)), static_cast<std::int64_t>(run.count(status))});
  Dict outcomes;
  for (const auto& [outcome, count] : count_outcomes(run))
    outcomes.push_back({std::string(name_of(outcome)), static_cast<std::int64_t>(count)});
  const auto planned = run.total_trials();
  return Dict{{"name", run.settings().name},
              {"path", view.location().path()},
              {"state", state_of(view)},
              {"seconds", seconds_of(view)},
              {"planned_trials", planned ? Value(static_cast<std::int64_t>(*planned)) : Value()},
              {"counts", std::move(counts)},
              {"outcomes", std::move(outcomes)},
              {"set_up_seconds", run.set_up().seconds()},
              {"training_seconds", run.set_up().training_seconds()},
              {"queue", status_now(view).queue}};
}

Value run_summary(RunView view) {
  const RunState& run = view.state();
  Dict summary = run_progress(view);
  const Trial* best = trial_with_best_report(run);
  set(summary, "best",
      best != nullptr ? best_report_summary(view, *best, run.objective()) : Value());
  List front;
  for (const Trial* trial : front_of(run)) front.push_back(trial_summary(view, *trial));
  set(summary, "front", std::move(front));
  set(summary, "findings", findings_of(run));
  return summary;
}

}  // namespace stretto
