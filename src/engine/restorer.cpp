#include "engine/restorer.h"

#include "diagnose/findings.h"
#include "space/sample.h"

namespace stretto {

void Restorer::restore(const Trial& trial, const Scheduler& scheduler,
                       const ResumeOptions& options) {
  const Settings& settings = run_.settings();
  if (settings.training && trial.last) {
    earlier_outcome_ = {trial.id, trial.is_final() ? trial.status : TrialStatus::pending,
                        trial.stop_reason};
    if (trial.status == TrialStatus::failed) earlier_outcome_->failure = *trial.failure;
  }
  // A trial that was running is first closed, and may then be reopened.
  for (int changes = trial.status == TrialStatus::running ? 2 : 1; changes > 0; --changes) {
    if (auto change = change_on_restore(run_, trial, scheduler, options))
      out_.record(*std::move(change));
  }
  if (!trial.is_final() && !settings.request.empty() && trial.request != settings.request)
    out_.record(RequestChanged{trial.id, settings.request});
  if (settings.training) {
    Random unused(0);
    Value config = sample(settings.space, 0, unused);
    if (config != trial.config) out_.record(Reconfigured{trial.id, std::move(config)});
  }
}

bool Restorer::accepts(const ReportMessage& sent) {
  if (earlier_outcome_ && !sent.loads_checkpoints) {
    out_.stop_run(Ending::started_afresh, "");
    return false;
  }
  earlier_outcome_.reset();
  return true;
}

std::optional<StatusChanged> Restorer::outcome_of(const Trial& trial, const Ended& ended) {
  if (earlier_outcome_ && ended.busy_seconds && !ended.failure && !out_.ending() &&
      trial.config != trial.config_at(trial.sequence()))
    out_.add_finding(nothing_trained(run_, trial));
  return out_.ending() == Ending::started_afresh ? earlier_outcome_ : std::nullopt;
}

}  // namespace stretto
