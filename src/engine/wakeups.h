#pragma once

#include <set>
#include <utility>
#include <vector>

#include "engine/outbox.h"

namespace stretto {

// Keeps at most one time for each trial, at which the engine is to look at it.
class Wakeups {
 public:
  // kNever cancels it.
  void set(TrialId trial, double time) {
    if (index_of(trial) >= times_.size()) times_.resize(index_of(trial) + 1, kNever);
    const double old = std::exchange(times_[index_of(trial)], time);
    if (old == time) return;
    if (old != kNever) queue_.erase({old, trial});
    if (time != kNever) queue_.emplace(time, trial);
  }

  double next_time() const { return queue_.empty() ? kNever : queue_.begin()->first; }
  TrialId next_trial() const { return queue_.begin()->second; }

 private:
  // It is indexed by trial, since a tree is slow to search when thousands of trials run.
  std::vector<double> times_;
  std::set<std::pair<double, TrialId>> queue_;
};

}  // namespace stretto
