#pragma once

#include "core/by_trial.h"
#include "engine/lifecycle.h"
#include "engine/outbox.h"
#include "schedule/scheduler.h"

namespace stretto {

// Takes each attempt from its placement to its end: it launches the processes, records and answers
// their reports, and keeps their deadlines. To it, a gang is one process.
class Attempts {
 public:
  Attempts(const RunState& run, Outbox& out, std::string folder)
      : run_(run), out_(out), folder_(std::move(folder)) {}

  bool empty() const { return attempts_.empty(); }
  // False for an attempt that has ended, or belonged to an earlier driver.
  bool is_current(AttemptId id) const;
  bool has_started(TrialId trial) const { return attempts_.at(trial).started_at.has_value(); }
  bool has_reported(TrialId trial) const { return attempts_.at(trial).serial > 0; }
  bool was_killed(TrialId trial) const { return attempts_.at(trial).killed; }
  // It has been told to save its work and end.
  bool is_leaving(TrialId trial) const;

  void add(const Trial& trial) { attempts_.add(trial.id, Lifecycle(trial.attempt())); }
  void launch(const Trial& trial);
  void on_started(const Trial& trial);

  // False for a report that comes twice, or after the attempt was told to end.
  bool expects(const ReportMessage& sent) const;
  void on_report(const ReportMessage& sent);
  // Takes the report out of `sent` and records it with its checkpoint and verdict. `savers` are the
  // ranks whose files make that checkpoint up.
  Reply record_report(ReportMessage& sent, Decision decision, std::vector<std::uint32_t> savers);
  // Turns the answer to a report into the order to stop for a resize.
  void stop_for_resize(Reply& reply);
  void answer(const Reply& reply, bool cleans_up);
  // False if the attempt owed no checkpoint.
  bool on_final_checkpoint(const FinalCheckpoint& checkpoint, bool is_gang);

  void kill(const Trial& trial);
  double deadline(TrialId trial) const;
  void enforce_deadline(const Trial& trial);
  // That time counts against no deadline.
  void on_stall(TrialId trial, double seconds);

  struct End {
    // The last that the attempt was given.
    Verdict verdict = Verdict::proceed;
    double seconds = 0;
  };
  // Forgets the attempt, and adds to `ended` what only the engine knows about a failure.
  End end(Ended& ended);

 private:
  struct Attempt {
    Lifecycle life;
    std::optional<double> started_at;
    std::uint64_t serial = 0;
    double timeout_at = kNever;
    double grace_ends_at = kNever;
    bool killed = false;
    bool timed_out = false;
    // Its last report may still get a checkpoint.
    bool may_save = false;

    Verdict verdict() const;
  };

  const RunState& run_;
  Outbox& out_;
  std::string folder_;
  ByTrial<Attempt> attempts_;
};

}  // namespace stretto
