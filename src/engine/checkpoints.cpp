// The engine's care of checkpoints: which stay, and whether a trial goes on from its own.
#include "diagnose/findings.h"
#include "engine/engine.h"
#include "journal/layout.h"

namespace stretto {

// Without a limit they stay, and are listed: nobody has agreed to lose any.
void Engine::drop_superseded_checkpoints(const Trial& trial, std::uint64_t sequence) {
  if (!settings_.checkpoints.keep_per_trial && !settings_.checkpoints.keep_per_run) return;
  for (std::size_t left = trial.checkpoints.size();
       left > 0 && trial.checkpoints[left - 1].sequence >= sequence; --left) {
    const std::uint32_t index = trial.checkpoints[left - 1].index;
    if (!state().is_pinned(trial.id, index)) record(CheckpointRemoved{trial.id, index});
  }
}

void Engine::prune_checkpoints() {
  Retention& retention = policies_.retention();
  for (auto surplus = retention.take_surplus(); !surplus.empty();
       surplus = retention.take_surplus()) {
    for (const CheckpointRemoved& removed : surplus) record(removed);
  }
  if (retention.lacks_metric()) add_finding({score_attribute_missing(state()), {}});
}

void Engine::on_checkpoint_missing(AttemptId id) {
  Attempt* attempt = current(id);
  const Trial& trial = state().trial(id.trial);
  if (attempt == nullptr || trial.resume_point() == nullptr) return;
  const CheckpointRemoved gone{trial.resumes_from(), trial.resume_point()->index};
  if (state().trial(gone.trial).keeps(gone.index)) record(gone);
  add_finding({checkpoint_missing(state(), trial, checkpoint_name(gone.index)), {}});
  on_ended({id}, *attempt);
}

// A trial that has started over is given the iterations that it has really done, so that it is not
// compared with trials that have done more. It is not paused again, which would lose them once
// more.
void Engine::correct_if_started_over(const Trial& trial, ReportMessage& sent, Attempt& attempt) {
  Report& report = sent.report;
  const auto start_over_from = [&](const Report& first) {
    attempt.false_reports = first.sequence - 1;
    attempt.false_seconds = first.total_seconds - first.seconds_since_restore;
  };
  const bool is_second = sent.serial == 2 && report.sequence > 2 && attempt.false_reports == 0;
  if (is_second && trial.last) {
    // This report may be the first to show which metric counts the epochs.
    restarts_.learn_from(trial, report);
    const Report& first = *trial.last;
    if (restarts_.restarted_counter(trial, first) && restarts_.repeats_first_report(trial, first))
      start_over_from(first);
  } else if (sent.serial == 1 && report.sequence > 1) {
    const auto counter = restarts_.restarted_counter(trial, report);
    // A population's score may depend on the config alone, and then there is nothing to read.
    const bool read_nothing = sent.checkpoint_unread && !restarts_.counts_on(trial, report) &&
                              (counter || !policies_.scheduler().clones());
    if (read_nothing || (counter && restarts_.repeats_first_report(trial, report))) {
      start_over_from(report);
    } else if (counter) {
      add_finding({restarts_.epochs_repeat(trial, report, *counter), {}});
    }
  }
  if (attempt.false_reports > 0) {
    report.sequence -= attempt.false_reports;
    report.total_seconds -= attempt.false_seconds;
    report.can_pause = sent.loads_checkpoints = false;
    if (is_second) add_finding({checkpoint_not_loaded(state(), trial), {}});
  }
  restarts_.learn_from(trial, report);
}

}  // namespace stretto
