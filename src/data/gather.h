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

  bool follows(RowRef other) const { return bits_ == other.bits_ + 1; }

 private:
  static constexpr unsigned kRowBits = 40;
  std::uint64_t bits_;
};

// Consecutive elements of one array, not counting its offset.
struct Run {
  std::size_t array = 0;
  std::int64_t start = 0;
  std::int64_t length = 0;
};

// Rows to be copied out of several arrays, prepared once for all the columns.
//
// Reading shuffled rows as they come would miss the cache and the TLB on each. So numbers are read
// in the order in which they lie, into a buffer that fits the cache, and are shuffled from there.
class Selection {
 public:
  // `lengths` are those of the arrays. The rows must outlive the selection.
  Selection(std::span<const RowRef> rows, std::span<const std::int64_t> lengths);

  std::size_t size() const { return rows_.size(); }
  const std::vector<Run>& runs();

  // False if the rows are in order already, or too many for 32 bits.
  bool is_sorted_out() const { return !positions_.empty(); }
  // If the rows lie close together, a stretch of each array that holds them. Else empty.
  std::span<const Run> stretches() const { return stretches_; }
  // Otherwise an array's rows, nearly ascending.
  std::span<const std::uint32_t> rows_in(std::size_t array) const {
    return std::span(sorted_).subspan(starts_[array], starts_[array + 1] - starts_[array]);
  }
  // The count includes the unwanted rows that lie between wanted ones in a stretch.
  std::size_t rows_to_read() const;
  // Where each row is once the stretches, or else the arrays' rows, are laid end to end.
  std::span<const std::uint32_t> positions() const { return positions_; }

 private:
  bool take_stretches(std::size_t array_count);
  void sort_rows(std::span<const std::int64_t> lengths);

  std::span<const RowRef> rows_;
  std::vector<Run> stretches_;
  std::vector<Run> runs_;
  std::vector<std::uint32_t> sorted_;
  std::vector<std::size_t> starts_;
  std::vector<std::uint32_t> positions_;
};

// Copies the rows from arrays that all have this layout into one new array.
Column gather(const Layout& layout, std::span<const ArrowArray* const> arrays, Selection& selection,
              BufferPool& pool);

}  // namespace stretto
