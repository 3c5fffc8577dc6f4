#pragma once

#include <map>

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
  // It has been told to suspend, and that still holds.
  bool is_suspending(TrialId trial) const;
  bool is_releasing(TrialId trial) const;

  void add(const Trial& trial) { attempts_.add(trial.id, Lifecycle(trial.attempt())); }
  // Launches the processes, or first asks for the checkpoint that they resume from.
  void begin(const Trial& trial);
  bool awaits_fetch(AttemptId id) const;
  void launch(const Trial& trial);
  void on_started(const Trial& trial);

  // False for a report that comes twice, or after the attempt was told to end.
  bool expects(const ReportMessage& sent) const;
  void on_report(const ReportMessage& sent);
  // Holds a report or a FinalCheckpoint until its checkpoint has been committed. `savers` are the
  // ranks whose files make that up.
  void commit_checkpoint(const Trial& trial, Message held, std::vector<std::uint32_t> savers);
  Message take_committed(TrialId trial);
  // Takes the report out of `sent`, and records it with its checkpoint and its verdict.
  // A pause suspends the attempt if the report `can_suspend`.
  Reply record_report(ReportMessage& sent, Decision decision);
  // Turns the answer to a report into the order to stop for a resize.
  void stop_for_resize(Reply& reply);
  void answer(const Reply& reply, bool cleans_up);
  void on_final_checkpoint(const FinalCheckpoint& checkpoint, bool is_gang);
  void record_final_checkpoint(const FinalCheckpoint& checkpoint);

  void on_suspended(TrialId trial);
  // Ends a suspension, or takes back the order for one.
  void wake(const Trial& trial, Verdict verdict);

  void kill(const Trial& trial);
  double deadline(TrialId trial) const;
  void enforce_deadline(const Trial& trial);
  // That time counts against no deadline.
  void on_stall(TrialId trial, double seconds);

  // An attempt's end waits for a report or a checkpoint that is on its way into the journal.
  // Returns whether this one has to.
  bool postpones(const Ended& ended);
  // An end that need wait no longer, or that of an attempt which was killed before its launch.
  std::optional<Ended> take_due_end();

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
    // When it was told to suspend, and the time-out that it had then.
    double suspended_at = 0;
    double suspended_timeout_at = kNever;
    bool cleans_up = false;
    bool killed = false;
    bool timed_out = false;
    // Its last report may still get a checkpoint.
    bool may_save = false;
    std::unique_ptr<Message> uncommitted;

    Verdict verdict() const;
    bool is_recording() const { return uncommitted || life.state() == AttemptState::judging; }
  };

  void give_grace(Attempt& attempt) const;

  const RunState& run_;
  Outbox& out_;
  std::string folder_;
  ByTrial<Attempt> attempts_;
  std::map<TrialId, Ended> postponed_;
};

}  // namespace stretto
