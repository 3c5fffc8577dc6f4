#pragma once

#include <cstdint>

#include "sim/simulation.h"

namespace stretto::sim {

// A small checked run whose settings, machines, trials and faults all follow from the seed.
Simulation random_scenario(std::uint64_t seed);

}  // namespace stretto::sim
