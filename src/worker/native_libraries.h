// The numerical libraries that this process has loaded, whoever loaded them.
#pragma once

#include <optional>
#include <string>

namespace stretto {

// What would go wrong in a fork of this process, if anything.
std::optional<std::string> fork_hazard();

// OpenMP and BLAS read OMP_NUM_THREADS when they are loaded, so after that they must be told.
void resize_thread_pools(int threads);

}  // namespace stretto
