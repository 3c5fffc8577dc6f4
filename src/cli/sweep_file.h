#pragma once

#include <string>

#include "cli/sweep.h"

namespace stretto {

// W&B's keys, and each option of `stretto run` as a key, with underscores for its hyphens.
void read_sweep_file(const std::string& path, Sweep& sweep);

}  // namespace stretto
