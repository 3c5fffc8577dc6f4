#pragma once

#include <vector>

#include "fleet/launcher.h"

namespace stretto {

// On a cluster that others use too: the parts of the `free` nodes to reserve, so that with those
// already `held` the demand is met and no more. A run whose needs cannot be told takes all.
std::vector<NodeSpec> parts_to_reserve(std::vector<NodeSpec> free,
                                       const std::vector<NodeSpec>& held, const Demand& demand);

// The next step of what `held` lacks, each to be placed by itself. A step at most doubles what is
// held, so that a run which ends early has not had hundreds of machines started.
std::vector<Request> requests_for_autoscaler(const std::vector<NodeSpec>& held,
                                             const Demand& demand);

}  // namespace stretto
