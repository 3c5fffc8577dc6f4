#pragma once

#include <memory>
#include <vector>

#include "core/random.h"
#include "engine/protocol.h"
#include "sim/disk.h"
#include "sim/referee.h"
#include "sim/simulation.h"
#include "sim/timeline.h"

namespace stretto::sim {

// What the driver and the machines share.
struct World {
  explicit World(const Simulation& simulation) : plan(simulation), dice(simulation.fault_seed) {
    if (plan.checked) referee = std::make_unique<Referee>(disk);
  }

  bool happens(double chance) { return chance > 0 && dice.chance(chance); }

  // Draws whether a fault that sets the run back happens now, and counts it.
  bool strikes(double chance, std::uint64_t Tally::* counter, std::string_view what) {
    if (setbacks == plan.faults.most || !happens(chance)) return false;
    ++setbacks;
    ++(tally.*counter);
    trace("FAULT: {}", what);
    return true;
  }

  // Draws a time between a hundredth of a second and ten seconds.
  double some_time() { return std::pow(10, dice.uniform(-2, 1)); }
  double delay() { return happens(plan.faults.delay) ? some_time() : 0; }

  template <typename... Args>
  void trace(fmt::format_string<const Args&...> pattern, const Args&... args) const {
    if (plan.trace) plan.trace(format("{:9.3f}  {}", timeline.now(), format(pattern, args...)));
  }

  const Simulation& plan;
  Random dice;
  Timeline timeline;
  Disk disk;
  // Null unless the run is checked.
  std::unique_ptr<Referee> referee;
  // Has reached the driver, which has not looked yet.
  std::vector<Event> inbox;
  // The user has sent these, and the journal does not have them yet.
  std::vector<Instructed> instructions;
  // The first that was written under the present sequel's settings.
  std::size_t first_segment = 0;
  std::uint64_t instructions_sent = 0;
  Tally tally;
  std::uint32_t setbacks = 0;
  std::int32_t last_pid = 0;
};

}  // namespace stretto::sim
