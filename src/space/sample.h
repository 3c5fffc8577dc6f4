#pragma once

#include <cstdint>

#include "core/random.h"
#include "space/space.h"

namespace stretto {

// Three steps of 0.1 give 0.3, not 0.30000000000000004. A step of 0 changes nothing.
double round_to_step(double number, double step);
// Saturates at the upper end, which a domain's bound can reach.
std::int64_t to_integer(double whole);

// How many points the space's grids span together; 1 if it has none.
std::uint64_t grid_size(const Space& space);

// Draws a config at one of those points. Grid keys are sorted, and the first varies fastest.
// A computed parameter is left as its handle.
Value sample(const Space& space, std::uint64_t grid_point, Random& random);

}  // namespace stretto
