#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/random.h"

namespace stretto {

// One rank's part of an epoch.
struct Share {
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
  // Otherwise the rows that cannot be dealt evenly, fewer than there are ranks, are left out.
  bool keep_all = false;

  std::int64_t rows(std::int64_t total) const;
  // The same on every rank. With keep_all, a last batch can therefore have one row too many.
  std::int64_t batches(std::int64_t total, std::int64_t batch_rows, bool drop_last) const;
};

// Rows of one piece of a dataset. A piece is what can be decoded alone, such as a row group.
struct PieceSpan {
  std::size_t piece = 0;
  std::int64_t start = 0;
  std::int64_t stop = 0;
};

// 0 to count - 1, shuffled if there is a seed.
std::vector<std::size_t> piece_order(std::size_t count, std::optional<std::uint64_t> seed);

// The rows from `start` to `stop` of the pieces, laid end to end in that order.
std::vector<PieceSpan> spans_between(std::span<const std::int64_t> counts,
                                     std::span<const std::size_t> order, std::int64_t start,
                                     std::int64_t stop);

// Each rank gets one stretch of the pieces, so it decodes at most two that another does too.
std::vector<PieceSpan> spans_of(const Share& share, std::span<const std::int64_t> counts,
                                std::optional<std::uint64_t> seed);

// std::shuffle differs between libraries, and ranks on different nodes must agree.
template <typename T>
void shuffle(std::span<T> items, Random random) {
  __extension__ using Wide = unsigned __int128;
  for (std::size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1],
              items[static_cast<std::size_t>((Wide{random.bits()} * left) >> 64U)]);
}

}  // namespace stretto
