#include "data/fingerprint.h"

#include <bit>

#include "core/random.h"

namespace stretto {

std::uint64_t fingerprint_rows(std::span<const double> values, std::size_t row_length) {
  std::uint64_t sum = 0;
  for (; row_length > 0 && values.size() >= row_length; values = values.subspan(row_length)) {
    std::uint64_t hash = 0;
    for (const double value : values.first(row_length))
      hash = Random(hash ^ std::bit_cast<std::uint64_t>(value)).bits();
    sum += hash;
  }
  return sum;
}

}  // namespace stretto
