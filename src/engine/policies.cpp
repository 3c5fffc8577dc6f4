#include "engine/policies.h"

#include <algorithm>

#include "core/overloaded.h"
#include "engine/validate.h"

namespace stretto {
namespace {

StopReason reason_known_beforehand(const Trial& trial, const Report& report,
                                   bool stopped_by_frontend) {
  if (report.number("done").value_or(0) != 0) return StopReason::reported_done;
  if (stopped_by_frontend) return StopReason::stop_rule;
  // A rerun that owes its last checkpoint stops where the first run was told to.
  if (trial.stop_order && report.sequence >= trial.stop_order->sequence) {
    return trial.stop_order->reason;
  }
  return StopReason::none;
}

Phase phase_of(const Trial& trial, const Scheduler& scheduler) {
  if (trial.status == TrialStatus::paused) return Phase::paused;
  // A restore with more time takes such a trial up again, and without, nothing more happens.
  if (!trial.is_final() || trial.stop_reason == StopReason::time_budget) return Phase::waiting;
  const bool max_t_was_raised =
      trial.stop_reason == StopReason::max_t && trial.last && !scheduler.exhausted(*trial.last);
  return trial.completed() && !max_t_was_raised ? Phase::completed : Phase::cut_short;
}

}  // namespace

Policies::Policies(const Settings& settings) {
  validate(settings);
  scheduler_ = make_scheduler(settings.scheduler,
                              effective_objective(settings.scheduler, settings.objective),
                              settings.search_seed);
  if (settings.scheduler.flag("bandit", false))
    explorer_ = std::make_unique<Pb2Explorer>(*run_, settings);
  for (const Spec& rule : settings.stop_rules) stop_rules_.push_back(make_stop_rule(rule));
  checks_.push_back(make_metric_check(*run_, settings));
  checks_.push_back(make_scheduler_check(*run_, *scheduler_));
  checks_.push_back(make_config_check(*run_));
  checks_.push_back(make_same_failure_check(*run_));
  checks_.push_back(make_failure_region_check(*run_));
}

void Policies::replay(const Entry& entry) {
  // As when it was new, a report is judged before it is taken in.
  const auto* reported = std::get_if<Reported>(&entry.fact);
  if (reported != nullptr && run_->running().contains(reported->trial)) {
    judge(run_->trial(reported->trial), reported->report,
          reported->report.stop_reason == StopReason::stop_rule);
  }
  NewFindings already_reported;
  absorb(entry, already_reported);
}

void Policies::absorb(const Entry& entry, NewFindings& found) {
  run_->apply(entry);
  measurements_.observe(entry);
  std::visit(
      Overloaded{
          [&](const Reported& fact) {
            if (fact.report.checkpoint) on_checkpoint(fact.trial);
            if (explorer_) explorer_->on_report(run_->trial(fact.trial), fact.report);
            for (const auto& check : checks_)
              check->on_report(run_->trial(fact.trial), fact.report, found);
          },
          [&](const CheckpointAdded& fact) { on_checkpoint(fact.trial); },
          [&](const RunStarted&) { scheduler_->on_plan(run_->planned_trials()); },
          [&](const SearchEnded&) { scheduler_->on_plan(run_->planned_trials()); },
          [&](const TrialCreated& fact) { scheduler_->on_phase(fact.trial, Phase::waiting); },
          [&](const AttemptPlaced& fact) { scheduler_->on_phase(fact.trial, Phase::running); },
          [&](const Cloned& fact) {
            scheduler_->on_cloned({fact.trial, fact.source});
            if (explorer_) explorer_->on_cloned(fact.trial);
          },
          [&](const StatusChanged& fact) { on_status(run_->trial(fact.trial), found); },
          [](const auto&) {},
      },
      entry.fact);
}

void Policies::on_checkpoint(TrialId trial) {
  scheduler_->on_checkpoint(trial, run_->trial(trial).sequence());
}

void Policies::on_status(const Trial& trial, NewFindings& found) {
  scheduler_->on_phase(trial.id, phase_of(trial, *scheduler_));
  if (!trial.is_final()) return;
  for (const auto& check : checks_) check->on_trial_end(trial, found);
}

Decision Policies::judge(const Trial& trial, const Report& report, bool stopped_by_frontend) {
  StopReason stop_reason = reason_known_beforehand(trial, report, stopped_by_frontend);
  for (const auto& rule : stop_rules_) {
    if (rule->should_stop(trial.id, report) && stop_reason == StopReason::none)
      stop_reason = StopReason::stop_rule;
  }
  if (stop_reason != StopReason::none) return {Verdict::stop, stop_reason};
  return scheduler_->on_report(trial.id, report);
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
