#include "os/spin_wait.h"

#include <sched.h>

#include <algorithm>
#include <cmath>

#include "os/clock.h"

namespace stretto {

SpinWait::SpinWait() {
  cpu_set_t cpus{};
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1)
    not_before_ = HUGE_VAL;
}

bool SpinWait::keep(const std::function<bool()>& is_ready) {
  const double start = steady_now();
  for (double now = start; now >= not_before_ && now < start + kSeconds;) {
    if (is_ready()) return true;
    sched_yield();
    // Something else has taken a whole turn on this CPU. A sleeper would have been woken sooner.
    const double away = steady_now() - now;
    now += away;
    if (away > 5 * kSeconds) not_before_ = now + std::min(20 * away, 1.);
  }
  return false;
}

}  // namespace stretto
