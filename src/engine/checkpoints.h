#pragma once

#include <map>

#include "diagnose/restarts.h"
#include "engine/outbox.h"
#include "engine/retention.h"
#include "schedule/scheduler.h"

namespace stretto {

// Removes the checkpoints that are beyond the limits, and notices a trial that does not go on from
// the checkpoint that it was given.
class Checkpoints {
 public:
  Checkpoints(const RunState& run, const Scheduler& scheduler, bool clones, Outbox& out)
      : run_(run),
        needs_pauses_(scheduler.traits().needs_pauses),
        clones_(clones),
        out_(out),
        retention_(run),
        restarts_(run) {}

  // Give it every entry, new or replayed, once the run has taken that in.
  void observe(const Entry& entry) { retention_.observe(entry); }
  void prune();

  // A trial that has started over is given the iterations that it has really done, so that it is
  // not compared with trials that have done more. It is never paused again, which would lose them.
  void correct_if_started_over(const Trial& trial, ReportMessage& sent);
  // Call it just before the report is recorded.
  void review(const Trial& trial, const ReportMessage& sent, const Decision& decision);
  // The checkpoint that the trial was to resume from is gone.
  void on_missing(const Trial& trial);
  void on_ended(TrialId trial) { false_starts_.erase(trial); }

 private:
  // Where an attempt that has started over claims to have resumed.
  struct FalseStart {
    std::uint64_t reports = 0;
    double seconds = 0;
  };

  const RunState& run_;
  // What the scheduler does with checkpoints.
  bool needs_pauses_;
  bool clones_;
  Outbox& out_;
  Retention retention_;
  RestartWatch restarts_;
  std::map<TrialId, FalseStart> false_starts_;
};

}  // namespace stretto
