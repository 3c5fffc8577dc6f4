#include "engine/ledger.h"

#include <algorithm>

#include "core/overloaded.h"
#include "engine/validate.h"

namespace stretto {
namespace {

StopReason reason_known_beforehand(const Trial& trial, const Row& row, bool stopped_by_frontend) {
  if (row.number("done").value_or(0) != 0) return StopReason::reported_done;
  if (stopped_by_frontend) return StopReason::stop_rule;
  // A rerun that owes its last checkpoint stops where the first run was told to.
  if (trial.stop_order && row.sequence >= trial.stop_order->sequence) {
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

Ledger::Ledger(const Settings& settings) {
  validate(settings);
  scheduler_ = make_scheduler(settings.scheduler,
                              effective_objective(settings.scheduler, settings.objective),
                              settings.search_seed);
  if (settings.scheduler.flag("bandit", false))
    bandit_ = std::make_unique<Bandit>(*experiment_, settings);
  for (const Spec& rule : settings.stop_rules) stop_rules_.push_back(make_stop_rule(rule));
  checks_.push_back(make_metric_check(*experiment_, settings));
  checks_.push_back(make_scheduler_check(*experiment_, *scheduler_));
  checks_.push_back(make_config_check(*experiment_));
  checks_.push_back(make_same_failure_check(*experiment_));
  checks_.push_back(make_failure_region_check(*experiment_));
}

void Ledger::replay(const Entry& entry) {
  // As when it was new, a row is judged before it is taken in.
  const auto* reported = std::get_if<Reported>(&entry.fact);
  if (reported != nullptr && experiment_->running().contains(reported->trial)) {
    judge(experiment_->trial(reported->trial), reported->row,
          reported->row.stop_reason == StopReason::stop_rule);
  }
  Diagnoses already_reported;
  absorb(entry, already_reported);
}

void Ledger::absorb(const Entry& entry, Diagnoses& found) {
  experiment_->apply(entry);
  measurements_.observe(entry);
  retention_.observe(entry);
  std::visit(
      Overloaded{
          [&](const Reported& fact) {
            if (fact.row.checkpoint) on_checkpoint(fact.trial);
            if (bandit_) bandit_->on_row(experiment_->trial(fact.trial), fact.row);
            for (const auto& check : checks_)
              check->on_row(experiment_->trial(fact.trial), fact.row, found);
          },
          [&](const CheckpointAdded& fact) { on_checkpoint(fact.trial); },
          [&](const RunStarted&) { scheduler_->on_plan(experiment_->planned_trials()); },
          [&](const SearchEnded&) { scheduler_->on_plan(experiment_->planned_trials()); },
          [&](const TrialCreated& fact) { scheduler_->on_phase(fact.trial, Phase::waiting); },
          [&](const AttemptPlaced& fact) { scheduler_->on_phase(fact.trial, Phase::running); },
          [&](const Cloned& fact) {
            scheduler_->on_cloned({fact.trial, fact.source});
            if (bandit_) bandit_->on_cloned(fact.trial);
          },
          [&](const StatusChanged& fact) { on_status(experiment_->trial(fact.trial), found); },
          [](const auto&) {},
      },
      entry.fact);
}

void Ledger::on_checkpoint(TrialId trial) {
  scheduler_->on_checkpoint(trial, experiment_->trial(trial).sequence());
}

void Ledger::on_status(const Trial& trial, Diagnoses& found) {
  scheduler_->on_phase(trial.id, phase_of(trial, *scheduler_));
  if (!trial.is_final()) return;
  for (const auto& check : checks_) check->on_trial_end(trial, found);
}

Decision Ledger::judge(const Trial& trial, const Row& row, bool stopped_by_frontend) {
  StopReason stop_reason = reason_known_beforehand(trial, row, stopped_by_frontend);
  for (const auto& rule : stop_rules_) {
    if (rule->should_stop(trial.id, row) && stop_reason == StopReason::none)
      stop_reason = StopReason::stop_rule;
  }
  if (stop_reason != StopReason::none) return {Verdict::stop, stop_reason};
  return scheduler_->on_result(trial.id, row);
}

void Ledger::review_finished_run(Diagnoses& found) {
  for (const auto& check : checks_) check->on_run_end(found);
}

bool Ledger::rules_stop_run() const {
  return std::ranges::any_of(stop_rules_, [](const auto& rule) { return rule->stops_run(); });
}

}  // namespace stretto
