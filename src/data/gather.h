#pragma once

#include <span>

#include "data/buffer_pool.h"

namespace stretto {

// A row of one of several arrays, in 8 bytes, since a window has millions.
class RowRef {
 public:
  static constexpr std::size_t kMostArrays = std::size_t{1} << 24U;

  RowRef(std::size_t array, std::int64_t row)
      : bits_((array << kRowBits) | static_cast<std::uint64_t>(row)) {}

  std::size_t array() const { return bits_ >> kRowBits; }
  std::int64_t row() const { return static_cast<std::int64_t>(bits_ & ((1ULL << kRowBits) - 1)); }

 private:
  static constexpr unsigned kRowBits = 40;
  std::uint64_t bits_;
};

// Copies those rows of the arrays, which all have this layout, into one new array.
Column gather(const Layout& layout, std::span<const ArrowArray* const> arrays,
              std::span<const RowRef> rows, BufferPool& pool);

}  // namespace stretto
