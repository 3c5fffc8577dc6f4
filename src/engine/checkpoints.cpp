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
    if (!experiment().is_pinned(trial.id, index)) record(CheckpointRemoved{trial.id, index});
  }
}

void Engine::prune_checkpoints() {
  Retention& retention = ledger_.retention();
  for (auto surplus = retention.take_surplus(); !surplus.empty();
       surplus = retention.take_surplus()) {
    for (const CheckpointRemoved& removed : surplus) record(removed);
  }
  if (retention.lacks_metric()) report({score_attribute_missing(experiment()), {}});
}

void Engine::on_checkpoint_missing(AttemptId id) {
  Attempt* attempt = current(id);
  const Trial& trial = experiment().trial(id.trial);
  if (attempt == nullptr || trial.resume_point() == nullptr) return;
  const CheckpointRemoved gone{trial.resumes_from(), trial.resume_point()->index};
  if (experiment().trial(gone.trial).keeps(gone.index)) record(gone);
  report({checkpoint_missing(experiment(), trial, checkpoint_name(gone.index)), {}});
  on_ended({id}, *attempt);
}

// A trial that has started over is given the iterations that it has really done, so that it is not
// compared with trials that have done more. It is not paused again, which would lose them once
// more.
void Engine::correct_if_started_over(const Trial& trial, Report& sent, Attempt& attempt) {
  Row& row = sent.row;
  const auto start_over_from = [&](const Row& first) {
    attempt.false_rows = first.sequence - 1;
    attempt.false_seconds = first.total_seconds - first.seconds_since_restore;
  };
  const bool is_second = sent.serial == 2 && row.sequence > 2 && attempt.false_rows == 0;
  if (is_second && trial.last) {
    // This row may be the first to show which metric counts the epochs.
    restarts_.learn_from(trial, row);
    const Row& first = *trial.last;
    if (restarts_.restarted_counter(trial, first) && restarts_.repeats_first_row(trial, first))
      start_over_from(first);
  } else if (sent.serial == 1 && row.sequence > 1) {
    const auto counter = restarts_.restarted_counter(trial, row);
    // A population's score may depend on the config alone, and then there is nothing to read.
    const bool read_nothing = sent.checkpoint_unread && !restarts_.counts_on(trial, row) &&
                              (counter || !ledger_.scheduler().clones());
    if (read_nothing || (counter && restarts_.repeats_first_row(trial, row))) {
      start_over_from(row);
    } else if (counter) {
      report({restarts_.epochs_repeat(trial, row, *counter), {}});
    }
  }
  if (attempt.false_rows > 0) {
    row.sequence -= attempt.false_rows;
    row.total_seconds -= attempt.false_seconds;
    row.can_pause = sent.loads_checkpoints = false;
    if (is_second) report({checkpoint_not_loaded(experiment(), trial), {}});
  }
  restarts_.learn_from(trial, row);
}

}  // namespace stretto
