#include "engine/outcome.h"

#include "core/text.h"

namespace stretto {
namespace {

using enum TrialStatus;

// The trial was told to stop, and has left all that it was going to leave.
std::optional<StatusChanged> fulfilled_stop(const Trial& trial) {
  if (!trial.stop_order || !trial.last || trial.last->sequence < trial.stop_order->sequence ||
      (trial.last->saves_on_stop && !trial.last->checkpoint)) {
    return std::nullopt;
  }
  return StatusChanged{trial.id, terminated, trial.stop_order->reason};
}

StatusChanged after_failure(const Settings& settings, const Trial& trial, Failure failure) {
  if (failure.infrastructure && trial.free_retries >= kMaxFreeRetries) {
    failure.infrastructure = false;
    append(failure.message, " The trial has now been lost {} times with no checkpoint in between.",
           trial.free_retries + 1);
  }
  const bool within_limit = settings.max_failures < 0 || trial.failures < settings.max_failures;
  const bool retry =
      failure.infrastructure || (within_limit && failure.kind != FailureKind::timeout);
  return {trial.id, retry ? pending : failed, StopReason::none, std::move(failure)};
}

bool paused_at_last_report(const Trial& trial) {
  return trial.last && trial.last->verdict == Verdict::pause &&
         (trial.has_saved_last_report() || trial.last->can_suspend);
}

std::optional<StatusChanged> reopened(const RunState& run, const Trial& trial,
                                      const Scheduler& scheduler) {
  const auto& budget = run.settings().time_budget_s;
  if (budget && run.elapsed(run.latest_time()) >= *budget) return std::nullopt;
  const StopReason reason = trial.stop_reason;
  const bool has_more_time = trial.last && !scheduler.has_reached_max_t(*trial.last);
  if (reason == StopReason::not_promoted || reason == StopReason::time_budget) {
    if (paused_at_last_report(trial)) return StatusChanged{trial.id, status_after_pause(trial)};
  }
  if (reason == StopReason::time_budget || (reason == StopReason::max_t && has_more_time)) {
    return StatusChanged{trial.id, pending};
  }
  return std::nullopt;
}

}  // namespace

StopReason reason_for_return(const Trial& trial) {
  return trial.own_end == TrialDefined::End::pruned ? StopReason::scheduler : StopReason::returned;
}

TrialStatus status_after_pause(const Trial& trial) {
  return trial.last && trial.last->requeues ? pending : paused;
}

Decision decision_for(Verdict verdict, const Report& report) {
  if (verdict == Verdict::stop) return kStopEarly;
  if (verdict != Verdict::pause) return {};
  return report.can_wait() ? kPause : Decision{.wanted_to_pause = true};
}

std::optional<StopReason> closing_reason(Ending ending) {
  switch (ending) {
    case Ending::completed: return StopReason::not_promoted;
    case Ending::time_budget: return StopReason::time_budget;
    case Ending::stopper: return StopReason::run_stopped;
    default: return std::nullopt;
  }
}

StatusChanged outcome_of(const Settings& settings, const Trial& trial, const Ended& ended,
                         Verdict verdict, std::optional<Ending> ending) {
  const auto& failure = ended.failure;
  // A full disk is nobody's failure: the run stops, and a restore carries the trial on.
  if (failure && failure->kind == FailureKind::storage) return {trial.id, pending};
  if (!failure || failure->infrastructure) {
    if (const auto stopped = fulfilled_stop(trial)) return *stopped;
    if (verdict == Verdict::pause && paused_at_last_report(trial))
      return {trial.id, status_after_pause(trial)};
  }
  if (failure) return after_failure(settings, trial, *failure);
  if (ended.busy_seconds) return {trial.id, terminated, reason_for_return(trial)};
  // We killed it.
  const auto reason = ending ? closing_reason(*ending) : std::nullopt;
  return {trial.id, reason ? terminated : pending, reason.value_or(StopReason::none)};
}

std::optional<StatusChanged> change_on_restore(const RunState& run, const Trial& trial,
                                               const Scheduler& scheduler,
                                               const ResumeOptions& options) {
  switch (trial.status) {
    case running:
      return fulfilled_stop(trial).value_or(StatusChanged{
          trial.id, paused_at_last_report(trial) ? status_after_pause(trial) : pending});
    case pending:
    case paused:
      if (options.unfinished) return std::nullopt;
      return StatusChanged{trial.id, terminated, StopReason::not_resumed};
    case terminated:
      // As in Ray, a training run that is started again goes on from its newest checkpoint.
      if (run.settings().training) return StatusChanged{trial.id, pending};
      return reopened(run, trial, scheduler);
    case failed:
      if (!options.resume_errored && !options.restart_errored) return std::nullopt;
      return StatusChanged{
          .trial = trial.id, .status = pending, .from_scratch = !options.resume_errored};
  }
  return std::nullopt;
}

}  // namespace stretto
