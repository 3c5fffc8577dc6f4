#include "sim/user.h"

#include "journal/format.h"

namespace stretto::sim {
namespace {

void send(World& world, Instruction instruction) {
  world.instructions.push_back(
      {format("user {}", world.instructions_sent++), std::move(instruction)});
}

SetInstruction random_change(Random& dice) {
  const auto up_to = [&](std::uint64_t most) {
    return static_cast<std::int64_t>(1 + dice.below(most));
  };
  SetInstruction change;
  if (dice.chance(0.5))
    set(change.settings, "max_concurrent_trials", dice.chance(0.2) ? -1 : up_to(3));
  if (dice.chance(0.3)) set(change.settings, "num_samples", up_to(25));
  if (dice.chance(0.1)) set(change.settings, "time_budget_s", dice.uniform(1, 60));
  if (dice.chance(0.4)) {
    const double lower = dice.uniform(0, 0.9);
    change.domains.push_back({"x", real_range(lower, dice.uniform(lower, 1), 0, false)});
  }
  if (dice.chance(0.4)) {
    change.lent_gpus.emplace();
    if (dice.chance(0.7)) change.lent_gpus->push_back(format("node:{}", dice.below(2)));
  }
  return change;
}

}  // namespace

bool maybe_steer(World& world, const RunState& run) {
  if (!world.strikes(world.plan.faults.steering, &Tally::instructions, "the user steers"))
    return false;
  Random& dice = world.dice;
  // It may be one that does not exist.
  const auto some_trial = [&] { return static_cast<TrialId>(dice.below(run.trials().size() + 1)); };
  const std::uint64_t kind = dice.below(6);
  if (kind < 3) {
    TrialInstruction given{static_cast<Order>(kind + 1), {some_trial()}};
    if (dice.chance(0.2)) given.trials.push_back(some_trial());
    send(world, std::move(given));
  } else if (kind == 3) {
    AddInstruction added;
    if (dice.chance(0.5)) added.values = {{"x", dice.uniform()}};
    if (dice.chance(0.5)) added.source = some_trial();
    send(world, std::move(added));
  } else {
    send(world, random_change(dice));
  }
  return true;
}

bool let_go_of_a_trial(World& world, const RunState& run) {
  // A run that is ending answers no more.
  const auto is_answered = [&](const Instructed& it) { return run.receipt_for(it.id) != nullptr; };
  if ((run.has_undrawn_trials() && run.pending().empty()) ||
      !std::ranges::all_of(world.instructions, is_answered))
    return false;
  const auto needs_gpus = [&](const Trial& it) {
    return !it.is_final() && run.needs_lent_gpus(it.request);
  };
  if (std::ranges::any_of(run.trials(), needs_gpus)) {
    send(world, SetInstruction{.lent_gpus = std::vector<std::string>()});
    return true;
  }
  if (run.held().empty()) return false;
  send(world,
       TrialInstruction{world.happens(0.7) ? Order::run_on : Order::stop, {*run.held().begin()}});
  return true;
}

Settings with_users_changes(const World& world, Settings settings) {
  if (world.plan.faults.steering == 0) return settings;
  for (std::size_t at = 0; at < world.disk.segments.size(); ++at) {
    read_segment(world.disk.segments[at], "a segment", [&](Entry&& entry, std::string_view) {
      const Entry next = std::move(entry);
      const auto* instructed = std::get_if<Instructed>(&next.fact);
      const auto* change = instructed == nullptr ? nullptr : instructed->accepted<SetInstruction>();
      if (change == nullptr) return true;
      const Settings changed = changed_by(*change, settings);
      // A sequel has limits of its own, and no restore changes the space.
      if (at >= world.first_segment) settings = changed;
      settings.space = changed.space;
      return true;
    });
  }
  return settings;
}

}  // namespace stretto::sim
