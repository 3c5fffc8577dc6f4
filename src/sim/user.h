// Stands for a user who steers the run, without much sense.
#pragma once

#include "sim/world.h"

namespace stretto::sim {

// Each returns whether it has added to the world's instructions.
bool maybe_steer(World& world, const RunState& run);
// Continues or stops one of the trials that the user has paused, so that the run can end.
bool let_go_of_a_trial(World& world, const RunState& run);

// What a restore reads from the journal: the sequel's settings, as the user has changed them.
Settings with_users_changes(const World& world, Settings settings);

}  // namespace stretto::sim
