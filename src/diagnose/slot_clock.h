#pragma once

#include <algorithm>

#include "journal/facts.h"

namespace stretto {

// Accounts for the machine's time. A trial's share is its part of the machine: a half if two fit.
class SlotClock {
 public:
  using IdleReason = double SlotTime::*;

  explicit SlotClock(double now) : now_(now) {}

  // Call it before anything changes.
  void advance(double now) {
    const double seconds = std::max(now - now_, 0.0);
    const double held = std::clamp(held_share_, 0.0, 1.0);
    held_seconds_ += seconds * held;
    totals_.*idle_reason_ += seconds * (1 - held);
    now_ = now;
  }

  void set_idle_reason(IdleReason reason) { idle_reason_ = reason; }
  void acquire(double share) { held_share_ += share; }
  void release(double share, double busy_seconds) {
    held_share_ -= share;
    totals_.in_trials += share * busy_seconds;
  }

  SlotTime in_slots(double slots) const {
    const double in_trials = std::min(totals_.in_trials, held_seconds_);
    return {.in_trials = slots * in_trials,
            .overhead = slots * (held_seconds_ - in_trials),
            .idle_starting = slots * totals_.idle_starting,
            .idle_no_work = slots * totals_.idle_no_work,
            .idle_limit = slots * totals_.idle_limit,
            .idle_no_fit = slots * totals_.idle_no_fit};
  }

 private:
  double now_;
  double held_share_ = 0;
  double held_seconds_ = 0;
  IdleReason idle_reason_ = &SlotTime::idle_starting;
  SlotTime totals_;
};

}  // namespace stretto
