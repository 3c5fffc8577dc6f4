#include "engine/slot_clock.h"

#include <algorithm>

namespace stretto {

void SlotClock::advance(double now) {
  const double seconds = std::max(now - now_.value_or(now), 0.0);
  const double held = std::clamp(held_share_, 0.0, 1.0);
  held_seconds_ += seconds * held;
  totals_.*idle_reason_ += seconds * (1 - held);
  now_ = now;
}

void SlotClock::hold(TrialId trial, const Request& request, double slots) {
  Holder& holder = holders_.find(trial) != nullptr ? holders_.at(trial) : holders_.add(trial);
  const auto capacity = static_cast<double>(run_.cluster().capacity_for(request));
  slots_ = std::max(slots_, capacity);
  held_share_ += (slots / capacity) - holder.share;
  holder = {slots / capacity, slots};
}

void SlotClock::release(TrialId trial, double busy_seconds) {
  const double share = holders_.at(trial).share;
  held_share_ -= share;
  totals_.in_trials += share * busy_seconds;
  holders_.erase(trial);
}

void SlotClock::on_cluster_changed() {
  for (const TrialId id : run_.running()) {
    const Request& request = run_.trial(id).request;
    if (holders_.find(id) != nullptr && run_.cluster().capacity_for(request) > 0)
      hold(id, request, holders_.at(id).slots);
  }
}

SlotTime SlotClock::totals() const {
  const double in_trials = std::min(totals_.in_trials, held_seconds_);
  return {.in_trials = slots_ * in_trials,
          .overhead = slots_ * (held_seconds_ - in_trials),
          .idle_starting = slots_ * totals_.idle_starting,
          .idle_no_work = slots_ * totals_.idle_no_work,
          .idle_limit = slots_ * totals_.idle_limit,
          .idle_no_fit = slots_ * totals_.idle_no_fit};
}

}  // namespace stretto
