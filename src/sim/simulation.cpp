#include "sim/simulation.h"

#include "core/error.h"
#include "sim/driver.h"
#include "sim/user.h"

namespace stretto::sim {
namespace {

// Far more than any checked run needs; one that gets here is going round in circles.
constexpr std::uint64_t kMostCheckedTurns = 1'000'000;

void drive(World& world, Driver& driver) {
  driver.start();
  for (std::uint64_t turn = 0; true; ++turn) {
    driver.process_events();
    if (driver.engine().finished()) return;
    const double next = world.inbox.empty()
                            ? std::min(world.timeline.next(), driver.engine().next_wakeup())
                            : world.timeline.now();
    if (next == kNever || (world.plan.checked && turn == kMostCheckedTurns)) {
      fail(ErrorKind::internal, "The run never ends: {}.",
           next == kNever ? "it waits, and nothing more will happen" : "it goes on and on");
    }
    // While the driver is held up, events gather into a burst.
    const double until = next + world.delay();
    while (world.timeline.next() < until) world.timeline.advance_to(world.timeline.next());
    world.timeline.advance_to(until);
  }
}

// Null if the driver was killed or interrupted.
std::shared_ptr<const RunState> run_one_driver(World& world, const Sequel& start) {
  Driver driver(world, with_users_changes(world, start.settings), start.resume);
  bool crashed = false;
  try {
    drive(world, driver);
  } catch (const Driver::Crash&) {
    crashed = true;
  }
  // Agents and workers end with their driver.
  world.timeline.clear();
  world.inbox.clear();
  world.disk.staged.clear();
  if (world.referee) world.referee->on_driver_gone();
  const auto& ended = driver.engine().state().ended();
  if (crashed || (ended && ended->ending == Ending::interrupted)) return nullptr;
  return driver.engine().share_state();
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  for (const auto counter :
       {&Tally::events, &Tally::clones, &Tally::resizes, &Tally::crashes, &Tally::torn_writes,
        &Tally::interrupts, &Tally::duplicates, &Tally::broken_links, &Tally::killed_workers,
        &Tally::stubborn_workers, &Tally::late_answers, &Tally::wakes, &Tally::refusals,
        &Tally::evictions, &Tally::delayed_wakes, &Tally::instructions, &Tally::added_trials,
        &Tally::reruns, &Tally::requeues}) {
    this->*counter += other.*counter;
  }
  return *this;
}

Outcome simulate(const Simulation& simulation) {
  World world(simulation);
  std::vector<Sequel> starts = simulation.sequels;
  starts.insert(starts.begin(), {simulation.settings, {}});
  std::shared_ptr<const RunState> run;
  for (const Sequel& start : starts) {
    world.first_segment = world.disk.segments.size();
    while ((run = run_one_driver(world, start)) == nullptr) {
      world.timeline.advance_to(world.timeline.now() + world.some_time());
    }
    if (world.referee) world.referee->compare(*run);
  }
  return {run, world.timeline.now(), world.tally, std::move(world.disk.segments)};
}

Simulation simple_simulation(Space space, std::int64_t num_samples, Objective objective,
                             int slots) {
  return {.settings = {.name = "simulation",
                       .trainable = "trial",
                       .id_prefix = "00000",
                       .space = std::move(space),
                       .num_samples = num_samples,
                       .objective = std::move(objective),
                       .request = make_request({{"cpu", 1}}),
                       .silence_s = kNever},
          .nodes = {make_node(slots, 0)}};
}

NodeSpec make_node(double cpus, int gpus) {
  NodeSpec node = node_with("node", {{"cpu", cpus}, {"gpu", gpus}});
  node.address = "127.0.0.1";
  return node;
}

}  // namespace stretto::sim
