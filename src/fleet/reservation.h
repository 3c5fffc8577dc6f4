#pragma once

#include <vector>

#include "fleet/launcher.h"

namespace stretto {

// On a cluster that others use too: the parts of the `free` nodes to reserve, so that with those
// already `held` the demand is met and no more. A run whose needs cannot be told takes all.
std::vector<NodeSpec> parts_to_reserve(std::vector<NodeSpec> free,
                                       const std::vector<NodeSpec>& held, const Demand& demand);

}  // namespace stretto
