#pragma once

#include <cstdint>

#include "core/random.h"
#include "space/space.h"

namespace stretto {

// How many points the space's grids span together; 1 if it has none.
std::uint64_t grid_size(const Space& space);

// Draws a config at one of those points. Grid keys are sorted, and the first varies fastest.
// A computed parameter is left as its handle.
Value sample(const Space& space, std::uint64_t grid_point, Random& random);

}  // namespace stretto
