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
  held_share_ += (slots / capacity) - holder.held();
  holder = {slots / capacity, slots};
}

void SlotClock::suspend(TrialId trial) {
  held_share_ -= holders_.at(trial).held();
  holders_.at(trial).is_suspended = true;
}

void SlotClock::release(TrialId trial, double busy_seconds) {
  suspend(trial);
  busy_seconds_ += holders_.at(trial).share * busy_seconds;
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
  const double in_trials = std::min(busy_seconds_, held_seconds_);
  const double set_up = in_trials * run_.set_up().share();
  return {.training = slots_ * (in_trials - set_up),
          .overhead = slots_ * (held_seconds_ - in_trials),
          .idle_starting = slots_ * totals_.idle_starting,
          .idle_no_work = slots_ * totals_.idle_no_work,
          .idle_limit = slots_ * totals_.idle_limit,
          .idle_no_fit = slots_ * totals_.idle_no_fit,
          .set_up = slots_ * set_up};
}

}  // namespace stretto
