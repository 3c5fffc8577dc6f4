#pragma once

#include <deque>
#include <map>

#include "engine/outbox.h"
#include "resize/planner.h"

namespace stretto {

// Changes the sizes of trials, by the planner's advice or by the user's allocation function. A
// resize is a stop at a checkpoint, and a new attempt that is placed ahead of the queue.
class Resizer {
 public:
  // What else could use the resources.
  struct Rivals {
    std::int64_t queued = 0;
    // This is what remains of the time budget.
    double seconds_left = kNever;
  };

  Resizer(const RunState& run, const Measurements& measurements, Outbox& out)
      : run_(run), measurements_(measurements), out_(out), planner_(run, measurements) {}

  // The allocation function's answer to the trial's latest report.
  void on_asked(TrialId trial, std::optional<Request> wanted);
  // The trial has saved a checkpoint that it could resume from, which proves its size.
  void on_saved(TrialId trial);
  bool may_resize(const Trial& trial) const;
  // Call it once a report that lets the trial go on is recorded. Returns whether the trial is to
  // stop for a resize instead.
  bool begin(const Trial& trial, const ReportMessage& sent, Rivals rivals);

  // Set if the attempt has ended for a resize, or has failed at a size that is not proven yet.
  std::optional<StatusChanged> outcome_of(const Trial& trial, const Ended& ended);
  // Call it once the attempt's outcome is recorded.
  void on_ended(const Trial& trial, bool size_failed);

  // The trials that have stopped for a resize. Those that then find no room lose it.
  std::vector<TrialId> stopped_trials() const;
  void forget(const std::vector<TrialId>& trials);

  // The trial has been placed at its least size. Returns false if its size is better chosen once
  // all that can start has been placed, by size_next().
  bool on_placed(const Trial& trial);
  bool has_unsized_trials() const { return !unsized_.empty(); }
  const Trial& size_next(Rivals rivals);

 private:
  struct Planned {
    Request request;
    std::string reason;
    // The allocation function has asked for it, so it may lie outside the trial's range.
    bool asked = false;
    Request former;
    bool for_good = false;
  };

  // What is known of a running attempt.
  struct Notes {
    std::optional<Request> asked_for;
    // What it had before the allocation function's change, until it has saved with the new size.
    std::optional<Request> fallback;
    // A resize was due at its latest report, and was not safe there.
    bool missed_resize = false;
  };

  FreeCapacity free_capacity_for(const Trial& trial, Rivals rivals) const;
  bool fits_in_place_of(const Trial& trial, const Request& request) const;
  bool has_failed_with(TrialId trial, const Request& request) const;
  std::optional<Planned> plan_asked(const Trial& trial, Request asked);
  std::optional<Planned> plan_advised(const Trial& trial, Rivals rivals);
  void take_size(const Trial& trial, std::uint32_t size, const std::string& reason,
                 bool for_good = false);
  void record_size(const Trial& trial, Allocated resized);

  const RunState& run_;
  const Measurements& measurements_;
  Outbox& out_;
  Planner planner_;

  std::map<TrialId, Notes> notes_;
  // From the report at which a trial is told to stop, until it has been placed again.
  std::map<TrialId, Planned> planned_;
  std::map<TrialId, Request> failed_requests_;
  std::deque<TrialId> unsized_;
};

}  // namespace stretto
