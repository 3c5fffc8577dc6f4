#pragma once

#include <map>
#include <set>

#include "engine/outbox.h"
#include "schedule/scheduler.h"

namespace stretto {

// A suspended trial is paused and keeps its processes. This decides which trials may be, and what
// becomes of one that loses them. Each agent keeps its own node within the memory budget.
class Suspender {
 public:
  Suspender(const RunState& run, const Scheduler& scheduler, Outbox& out)
      : run_(run), scheduler_(scheduler), out_(out) {}

  bool may_suspend(const Trial& trial, const ReportMessage& sent) const;
  // That many ranks have been told to suspend.
  void on_ordered(TrialId trial, std::uint64_t serial, std::size_t ranks);
  // Once all of them have answered, returns whether they all wait.
  std::optional<bool> on(const Trial& trial, const Suspended& answer);
  void on(NodeId node, const RoomToSuspend& /*room*/) { full_nodes_.erase(node); }
  void on(NodeId node, const MemoryUsed& used);

  void on_evicted(const Trial& trial, const Evicted& evicted);
  bool is_evicted(TrialId trial) const;
  void end_after_release(TrialId trial, StopReason reason) { notes_[trial].end = reason; }
  // Records that a suspended trial's processes are gone, and what follows from that.
  void on_released(const Trial& trial, const Ended& ended);
  // The attempt has ended while it was not suspended.
  void on_ended(TrialId trial) { notes_.erase(trial); }

  const MemoryUse& memory_use() const { return use_; }

 private:
  // What is known of an attempt that has been told to suspend.
  struct Notes {
    std::uint64_t serial = 0;
    std::size_t ranks = 0;
    std::set<std::uint32_t> answered;
    bool is_refused = false;
    bool is_evicted = false;
    std::optional<StopReason> end;
  };

  const RunState& run_;
  const Scheduler& scheduler_;
  Outbox& out_;
  std::map<TrialId, Notes> notes_;
  std::set<NodeId> full_nodes_;
  // Trials use a GPU that they have not asked for.
  bool trials_hold_gpus_ = false;
  // These have lost work to an eviction, and might never finish if they did so again and again.
  TrialSet set_back_;
  MemoryUse use_;
};

}  // namespace stretto
