#include "engine/policies.h"

#include <algorithm>
#include <utility>

#include "engine/validate.h"

namespace stretto {
namespace {

// A trial that runs again to save its last checkpoint stops where it was first told to.
bool repeats_stopped_report(const Trial& trial, const Report& report) {
  return trial.stop_order && report.sequence >= trial.stop_order->sequence;
}

}  // namespace

Policies::Policies(const Settings& settings) : kind_(scheduler_kind(settings)) {
  validate(settings);
  scheduler_ = make_scheduler(settings, *run_);
  for (const Spec& rule : settings.stop_rules) stop_rules_.push_back(make_stop_rule(rule));
  checks_.push_back(make_metric_check(*run_, settings));
  // A study has a pruner by default, which most objectives never ask.
  if (!settings.defined_by_trials) checks_.push_back(make_scheduler_check(*run_, *scheduler_));
  checks_.push_back(make_config_check(*run_));
  checks_.push_back(make_same_failure_check(*run_));
  checks_.push_back(make_failure_region_check(*run_));
  checks_.push_back(make_constraint_check(*run_));
  // Only these runs can take a wider domain.
  if (!kind_.clones && settings.searcher.name != kFrontendAlgorithm && !settings.defined_by_trials)
    checks_.push_back(make_bound_check(*run_));
}

void Policies::replay(const Entry& entry) {
  const auto* reported = std::get_if<Reported>(&entry.fact);
  if (reported != nullptr && run_->running().contains(reported->trial)) {
    const Trial& trial = run_->trial(reported->trial);
    const Report& report = reported->report;
    rules_stop(trial, report);
    // The scheduler learns only from the reports that nothing else has stopped.
    if (report.stop_reason != StopReason::reported_done &&
        report.stop_reason != StopReason::stop_rule && !repeats_stopped_report(trial, report) &&
        !scheduler_->has_reached_max_t(report))
      scheduler_->learn(trial.id, report);
  }
  absorb(entry);
}

NewFindings Policies::absorb(const Entry& entry) {
  run_->apply(entry);
  measurements_.observe(entry);
  scheduler_->observe(entry.fact);
  if (awaits_forecast_ && changes_space(entry.fact)) forecast_is_stale_ = true;
  NewFindings found;
  if (const auto* reported = std::get_if<Reported>(&entry.fact)) {
    for (const auto& check : checks_)
      check->on_report(run_->trial(reported->trial), reported->report, found);
  } else if (const auto* change = std::get_if<StatusChanged>(&entry.fact);
             change != nullptr && run_->trial(change->trial).is_final()) {
    note_length(run_->trial(change->trial));
    for (const auto& check : checks_) check->on_trial_end(run_->trial(change->trial), found);
  }
  return found;
}

void Policies::note_length(const Trial& trial) {
  if (trial.stop_reason != StopReason::returned) return;
  length_ = length_.value_or(trial.sequence()) == trial.sequence() ? trial.sequence() : 0;
}

// Every rule sees every report, since some keep a history.
bool Policies::rules_stop(const Trial& trial, const Report& report) {
  bool stops = false;
  for (const auto& rule : stop_rules_) stops = rule->should_stop(trial.id, report) || stops;
  return stops;
}

Decision Policies::judge(const Trial& trial, const Report& report, bool stopped_by_frontend) {
  const bool stopped_by_rule = rules_stop(trial, report);
  if (report.number("done").value_or(0) != 0) return {Verdict::stop, StopReason::reported_done};
  if (!stopped_by_frontend && repeats_stopped_report(trial, report))
    return {Verdict::stop, trial.stop_order->reason};
  if (stopped_by_frontend || stopped_by_rule) return {Verdict::stop, StopReason::stop_rule};
  if (scheduler_->has_reached_max_t(report)) return {Verdict::stop, StopReason::max_t};
  scheduler_->learn(trial.id, report);
  const Decision decision = scheduler_->decide(trial.id, report);
  // A trial that is about to return has nothing to wait for, and may still have a model to save.
  const bool is_last = report.sequence == length_ && !scheduler_clones();
  return is_last && decision.verdict != Verdict::stop ? Decision{} : decision;
}

std::optional<ForecastTask> Policies::take_forecast_task() {
  if (awaits_forecast_) return std::nullopt;
  auto task = scheduler_->take_forecast_task();
  awaits_forecast_ = task.has_value();
  return task;
}

void Policies::on_forecast(Forecast forecast) {
  awaits_forecast_ = false;
  if (!std::exchange(forecast_is_stale_, false)) scheduler_->on_forecast(std::move(forecast));
}

NewFindings Policies::review_finished_run() {
  NewFindings found;
  for (const auto& check : checks_) check->on_run_end(found);
  return found;
}

bool Policies::rules_stop_run() const {
  return std::ranges::any_of(stop_rules_, [](const auto& rule) { return rule->stops_run(); });
}

}  // namespace stretto
