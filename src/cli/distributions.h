#pragma once

#include "cli/document.h"
#include "space/space.h"

namespace stretto {

// A sweep file's `parameters`, as W&B defines them. With `as_grid`, every value of each is tried.
Space read_parameters(const Node& parameters, bool as_grid);

}  // namespace stretto
