#include "data/share.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace stretto {

std::int64_t Share::rows(std::int64_t total) const {
  require(total == 0 || total >= world_size,
          "The dataset has {} and cannot be split between {} workers. Use fewer workers, or leave "
          "it unsplit.",
          count_of(static_cast<double>(total), "row"), world_size);
  return (total / world_size) + (keep_all && rank < total % world_size ? 1 : 0);
}

std::int64_t Share::batches(std::int64_t total, std::int64_t batch_rows, bool drop_last) const {
  return ((total / world_size) + (drop_last ? 0 : batch_rows - 1)) / batch_rows;
}

std::vector<std::size_t> piece_order(std::size_t count, std::optional<std::uint64_t> seed) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (seed) shuffle(std::span(order), Random(*seed));
  return order;
}

std::vector<PieceSpan> spans_between(std::span<const std::int64_t> counts,
                                     std::span<const std::size_t> order, std::int64_t start,
                                     std::int64_t stop) {
  std::vector<PieceSpan> spans;
  std::int64_t before = 0;
  for (const std::size_t piece : order) {
    const PieceSpan span{piece, std::max<std::int64_t>(start - before, 0),
                         std::min(stop - before, counts[piece])};
    if (span.start < span.stop) spans.push_back(span);
    before += counts[piece];
  }
  return spans;
}

std::vector<PieceSpan> spans_of(const Share& share, std::span<const std::int64_t> counts,
                                std::optional<std::uint64_t> seed) {
  const std::int64_t total = std::reduce(counts.begin(), counts.end());
  std::int64_t start = (share.rank * (total / share.world_size)) +
                       (share.keep_all ? std::min(share.rank, total % share.world_size) : 0);
  std::vector<std::size_t> order = piece_order(counts.size(), seed);
  if (seed && total > 0) {
    // Dealt from a random row on, so that even a single piece is shared out anew each epoch.
    start +=
        static_cast<std::int64_t>(Random(*seed).stream(0).below(static_cast<std::uint64_t>(total)));
    order.resize(2 * counts.size());
    std::copy_n(order.begin(), counts.size(), order.begin() + std::ssize(counts));
  }
  return spans_between(counts, order, start, start + share.rows(total));
}

}  // namespace stretto
