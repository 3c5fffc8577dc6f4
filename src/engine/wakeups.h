#pragma once

#include <map>
#include <set>

#include "engine/outbox.h"

namespace stretto {

// Keeps at most one time for each trial, at which the engine is to look at it.
class Wakeups {
 public:
  // kNever cancels it.
  void set(TrialId trial, double time) {
    if (const auto old = times_.extract(trial)) queue_.erase({old.mapped(), trial});
    if (time == kNever) return;
    times_.emplace(trial, time);
    queue_.emplace(time, trial);
  }

  double next_time() const { return queue_.empty() ? kNever : queue_.begin()->first; }
  TrialId next_trial() const { return queue_.begin()->second; }

 private:
  std::map<TrialId, double> times_;
  std::set<std::pair<double, TrialId>> queue_;
};

}  // namespace stretto
