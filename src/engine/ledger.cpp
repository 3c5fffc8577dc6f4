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

}  // namespace

Ledger::Ledger(const Settings& settings) {
  validate(settings);
  scheduler_ = make_scheduler(settings.scheduler,
                              effective_objective(settings.scheduler, settings.objective),
                              settings.search_seed);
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
  std::visit(
      Overloaded{
          [&](const Reported& fact) {
            if (fact.row.checkpoint) retention_.on_checkpoint(fact.trial);
            for (const auto& check : checks_)
              check->on_row(experiment_->trial(fact.trial), fact.row, found);
          },
          [&](const CheckpointAdded& fact) { retention_.on_checkpoint(fact.trial); },
          [&](const AttemptPlaced& fact) { scheduler_->on_unpaused(fact.trial); },
          [&](const StatusChanged& fact) { on_status(experiment_->trial(fact.trial), found); },
          [](const auto&) {},
      },
      entry.fact);
}

void Ledger::on_status(const Trial& trial, Diagnoses& found) {
  if (trial.status == TrialStatus::paused) {
    scheduler_->on_paused(trial.id);
    return;
  }
  scheduler_->on_unpaused(trial.id);
  const bool max_t_was_raised =
      trial.stop_reason == StopReason::max_t && trial.last && !scheduler_->exhausted(*trial.last);
  if (trial.completed() && !max_t_was_raised) scheduler_->on_completed(trial.id);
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
