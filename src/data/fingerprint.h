#pragma once

#include <cstdint>
#include <span>

namespace stretto {

// A hash of the rows of a matrix that ignores their order, and adds up over batches.
std::uint64_t fingerprint_rows(std::span<const double> values, std::size_t row_length);

}  // namespace stretto
