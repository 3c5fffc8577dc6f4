#pragma once

#include <vector>

namespace stretto {

// The descriptors of the named files that this process has open for writing, but for `known`.
std::vector<int> files_being_written(const std::vector<int>& known);

}  // namespace stretto
