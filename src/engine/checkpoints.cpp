#include "engine/checkpoints.h"

#include "diagnose/findings.h"
#include "journal/layout.h"

namespace stretto {

void Checkpoints::prune() {
  for (auto surplus = retention_.take_surplus(); !surplus.empty();
       surplus = retention_.take_surplus()) {
    for (const CheckpointRemoved& removed : surplus) out_.record(removed);
  }
  if (retention_.lacks_metric()) out_.add_finding(score_attribute_missing(run_));
}

void Checkpoints::correct_if_started_over(const Trial& trial, ReportMessage& sent) {
  Report& report = sent.report;
  const auto start_over_from = [&](const Report& first) {
    false_starts_[trial.id] = {first.sequence - 1,
                               first.total_seconds - first.seconds_since_restore};
  };
  const bool is_second =
      sent.serial == 2 && report.sequence > 2 && !false_starts_.contains(trial.id);
  if (is_second && trial.last) {
    // This report may be the first to show which metric counts the epochs.
    restarts_.learn_from(trial, report);
    const Report& first = *trial.last;
    if (restarts_.restarted_counter(trial, first) && restarts_.repeats_first_report(trial, first))
      start_over_from(first);
  } else if (sent.serial == 1 && report.sequence > 1) {
    const auto counter = restarts_.restarted_counter(trial, report);
    // In a population, the metric may depend on the config alone, and then nothing needs reading.
    const bool read_nothing =
        sent.checkpoint_unread && !restarts_.counts_on(trial, report) && (counter || !clones_);
    if (read_nothing || (counter && restarts_.repeats_first_report(trial, report))) {
      start_over_from(report);
    } else if (counter) {
      out_.add_finding(restarts_.epochs_repeat(trial, report, *counter));
    }
  }
  if (const auto found = false_starts_.find(trial.id); found != false_starts_.end()) {
    report.sequence -= found->second.reports;
    report.total_seconds -= found->second.seconds;
    report.can_pause = sent.loads_checkpoints = false;
    if (is_second) out_.add_finding(checkpoint_not_loaded(run_, trial));
  }
  restarts_.learn_from(trial, report);
}

void Checkpoints::review(const Trial& trial, const ReportMessage& sent, const Decision& decision) {
  if (sent.serial == 1 && trial.resume_point() != nullptr && !sent.loads_checkpoints)
    out_.add_finding(checkpoint_not_loaded(run_, trial));
  if (decision.wanted_to_pause && needs_pauses_)
    out_.add_finding(cannot_pause(run_, trial, sent.staged));
  // The report supersedes later ones. Without a limit their checkpoints stay, since nobody has
  // agreed to lose any.
  const CheckpointPolicy& policy = run_.settings().checkpoints;
  if (!policy.keep_per_trial && !policy.keep_per_run) return;
  for (std::size_t left = trial.checkpoints.size();
       left > 0 && trial.checkpoints[left - 1].sequence >= sent.report.sequence; --left) {
    const std::uint32_t index = trial.checkpoints[left - 1].index;
    if (!run_.is_pinned(trial.id, index)) out_.record(CheckpointRemoved{trial.id, index});
  }
}

void Checkpoints::on_missing(const Trial& trial) {
  const CheckpointRemoved gone{trial.resumes_from(), trial.resume_point()->index};
  if (run_.trial(gone.trial).keeps(gone.index)) out_.record(gone);
  out_.add_finding(checkpoint_missing(run_, trial, checkpoint_name(gone.index)));
}

}  // namespace stretto
