#include "data/gather.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/error.h"

namespace stretto {
namespace {

using Arrays = std::span<const ArrowArray* const>;

// Up to this many rows are copied along for each that is wanted.
constexpr std::size_t kMostSpread = 2;
// Rows that lie far apart show it in so few.
constexpr std::size_t kSampleRows = 64;

std::size_t as_size(std::int64_t count) { return static_cast<std::size_t>(count); }

// For each array that has some of the rows, the least that holds them.
std::vector<Run> stretches_over(std::span<const RowRef> rows, std::size_t array_count) {
  std::vector<std::int64_t> firsts(array_count, INT64_MAX);
  std::vector<std::int64_t> ends(array_count);
  for (const RowRef row : rows) {
    firsts[row.array()] = std::min(firsts[row.array()], row.row());
    ends[row.array()] = std::max(ends[row.array()], row.row() + 1);
  }
  std::vector<Run> stretches;
  for (std::size_t array = 0; array < array_count; ++array) {
    if (ends[array] > 0) stretches.push_back({array, firsts[array], ends[array] - firsts[array]});
  }
  return stretches;
}

std::size_t total_length(std::span<const Run> runs) {
  std::size_t total = 0;
  for (const Run& run : runs) total += as_size(run.length);
  return total;
}

template <typename T>
const T* buffer_of(const ArrowArray& array, int index) {
  return static_cast<const T*>(array.buffers[index]);
}

bool may_hold_nulls(const ArrowArray* array) {
  return array->null_count != 0 && array->buffers[0] != nullptr;
}

template <std::size_t kWidth>
void pick(const std::byte* source, std::span<const std::uint32_t> indices, std::byte* target) {
#pragma GCC unroll 8
  for (const std::uint32_t index : indices) {
    std::memcpy(target, source + (index * kWidth), kWidth);
    target += kWidth;
  }
}

template <std::size_t kWidth>
Buffer move_words(Arrays arrays, const Selection& selection, BufferPool& pool) {
  thread_local std::vector<std::byte> nearby;
  nearby.resize(std::max(nearby.size(), selection.rows_to_read() * kWidth));
  const auto address_of = [&](std::size_t array, std::int64_t row) {
    return buffer_of<std::byte>(*arrays[array], 1) +
           (as_size(arrays[array]->offset + row) * kWidth);
  };
  std::byte* end = nearby.data();
  for (const Run& run : selection.stretches())
    end = std::copy_n(address_of(run.array, run.start), as_size(run.length) * kWidth, end);
  for (std::size_t index = 0; selection.stretches().empty() && index < arrays.size(); ++index) {
    pick<kWidth>(address_of(index, 0), selection.rows_in(index), end);
    end += selection.rows_in(index).size() * kWidth;
  }
  Buffer values = pool.take(selection.size() * kWidth);
  pick<kWidth>(nearby.data(), selection.positions(), values.get());
  return values;
}

auto* word_mover(std::int64_t width) {
  switch (width) {
    case 1: return &move_words<1>;
    case 2: return &move_words<2>;
    case 4: return &move_words<4>;
    default: return &move_words<8>;
  }
}

class RunGatherer {
 public:
  RunGatherer(Arrays arrays, const std::vector<Run>& runs, BufferPool& pool)
      : arrays_(arrays), runs_(runs), pool_(pool) {
    for (const Run& run : runs) column_.length += run.length;
  }

  Column gather(const Layout& layout) && {
    using enum Layout::Kind;
    if (layout.kind == nulls) return {column_.length, column_.length};
    column_.buffers.emplace_back();
    if (std::ranges::any_of(arrays_, may_hold_nulls))
      column_.null_count = copy_bits(0, column_.buffers[0]);
    if (layout.kind == bits) {
      copy_bits(1, column_.buffers.emplace_back());
    } else if (layout.kind == fixed) {
      copy_bytes(1, physical_runs(layout.size));
    } else if (layout.kind == record || layout.kind == fixed_list) {
      gather_children(layout, physical_runs(layout.kind == record ? 1 : layout.size));
    } else {
      const auto inner =
          layout.size == 4 ? copy_offsets<std::int32_t>() : copy_offsets<std::int64_t>();
      layout.kind == bytes ? copy_bytes(2, inner) : gather_children(layout, inner);
    }
    return std::move(column_);
  }

 private:
  std::int64_t first_of(const Run& run) const { return arrays_[run.array]->offset + run.start; }

  std::vector<Run> physical_runs(std::int64_t scale) const {
    std::vector<Run> scaled;
    scaled.reserve(runs_.size());
    for (const Run& run : runs_)
      scaled.push_back({run.array, first_of(run) * scale, run.length * scale});
    return scaled;
  }

  // Returns how many are clear. A missing buffer stands for all set.
  std::int64_t copy_bits(int index, Buffer& target) const {
    const std::size_t size = (as_size(column_.length) + 7) / 8;
    target = pool_.take(size);
    std::memset(target.get(), 0, size);
    std::size_t at = 0;
    std::int64_t clear = 0;
    for (const Run& run : runs_) {
      const auto* source = buffer_of<std::uint8_t>(*arrays_[run.array], index);
      for (std::size_t bit = as_size(first_of(run)); bit < as_size(first_of(run) + run.length);
           ++bit, ++at) {
        const unsigned set = source == nullptr ? 1U : (unsigned{source[bit / 8]} >> (bit % 8)) & 1U;
        target.get()[at / 8] |= static_cast<std::byte>(set << (at % 8));
        clear += 1 - set;
      }
    }
    return clear;
  }

  void copy_bytes(int index, const std::vector<Run>& spans) {
    std::byte* target = column_.buffers.emplace_back(pool_.take(total_length(spans))).get();
    for (const Run& span : spans) {
      if (span.length > 0)
        target = std::copy_n(buffer_of<std::byte>(*arrays_[span.array], index) + span.start,
                             span.length, target);
    }
  }

  // Returns what the offsets point to.
  template <typename Offset>
  std::vector<Run> copy_offsets() {
    const Buffer& buffer =
        column_.buffers.emplace_back(pool_.take((as_size(column_.length) + 1) * sizeof(Offset)));
    auto* target = reinterpret_cast<Offset*>(buffer.get());
    *target++ = 0;
    std::vector<Run> inner;
    inner.reserve(runs_.size());
    std::int64_t total = 0;
    for (const Run& run : runs_) {
      if (run.length == 0) continue;
      const Offset* source = buffer_of<Offset>(*arrays_[run.array], 1) + first_of(run);
      for (std::int64_t row = 1; row <= run.length; ++row)
        *target++ = static_cast<Offset>(total + source[row] - source[0]);
      total += inner.emplace_back(Run{run.array, source[0], source[run.length] - source[0]}).length;
    }
    require(total <= std::numeric_limits<Offset>::max(),
            "One column of a batch is larger than 2 GiB. Lower batch_size.");
    return inner;
  }

  void gather_children(const Layout& layout, const std::vector<Run>& runs) {
    for (std::size_t index = 0; index < layout.children.size(); ++index) {
      std::vector<const ArrowArray*> children;
      for (const ArrowArray* array : arrays_) children.push_back(array->children[index]);
      column_.children.push_back(RunGatherer(children, runs, pool_).gather(layout.children[index]));
    }
  }

  Arrays arrays_;
  const std::vector<Run>& runs_;
  BufferPool& pool_;
  Column column_;
};

}  // namespace

Selection::Selection(std::span<const RowRef> rows, std::span<const std::int64_t> lengths)
    : rows_(rows) {
  std::size_t jumps = 0;
  for (std::size_t at = 1; at < rows.size(); ++at) jumps += rows[at].follows(rows[at - 1]) ? 0 : 1;
  if (jumps <= lengths.size() || std::max(std::ranges::max(lengths), std::ssize(rows)) > UINT32_MAX)
    return;
  if (!take_stretches(lengths.size())) sort_rows(lengths);
}

std::size_t Selection::rows_to_read() const { return std::max(size(), total_length(stretches_)); }

bool Selection::take_stretches(std::size_t array_count) {
  const std::size_t most = std::min<std::size_t>(kMostSpread * size(), UINT32_MAX);
  std::vector<Run> stretches;
  for (const std::size_t count : {std::min(size(), kSampleRows), size()}) {
    stretches = stretches_over(rows_.first(count), array_count);
    if (total_length(stretches) > most) return false;
  }
  stretches_ = std::move(stretches);
  std::vector<std::int64_t> shifts(array_count);
  std::int64_t before = 0;
  for (const Run& stretch : stretches_) {
    shifts[stretch.array] = before - stretch.start;
    before += stretch.length;
  }
  positions_.reserve(size());
  for (const RowRef row : rows_)
    positions_.push_back(static_cast<std::uint32_t>(row.row() + shifts[row.array()]));
  return true;
}

// A counting sort, into few enough buckets for their counters to stay in the cache.
void Selection::sort_rows(std::span<const std::int64_t> lengths) {
  const std::span<const RowRef> rows = rows_;
  const std::size_t total = as_size(std::reduce(lengths.begin(), lengths.end()));
  const auto shift = std::max(std::bit_width(total >> 14U), std::bit_width(15UL));
  std::vector<std::size_t> first_bucket = {0};
  for (const std::int64_t length : lengths)
    first_bucket.push_back(first_bucket.back() + (as_size(length) >> shift) + 1);
  const auto bucket_of = [&](RowRef row) {
    return first_bucket[row.array()] + (as_size(row.row()) >> shift);
  };
  std::vector<std::uint32_t> next(first_bucket.back() + 1);
  for (const RowRef row : rows) ++next[bucket_of(row) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (const std::size_t bucket : first_bucket) starts_.push_back(next[bucket]);
  sorted_.resize(rows.size());
  positions_.reserve(rows.size());
  for (const RowRef row : rows)
    sorted_[positions_.emplace_back(next[bucket_of(row)]++)] =
        static_cast<std::uint32_t>(row.row());
}

const std::vector<Run>& Selection::runs() {
  if (!runs_.empty()) return runs_;
  for (std::size_t at = 0; at < rows_.size(); ++at) {
    if (at == 0 || !rows_[at].follows(rows_[at - 1]))
      runs_.push_back({rows_[at].array(), rows_[at].row()});
    ++runs_.back().length;
  }
  return runs_;
}

Column gather(const Layout& layout, Arrays arrays, Selection& selection, BufferPool& pool) {
  const std::size_t width = as_size(layout.size);
  if (layout.kind == Layout::Kind::fixed && std::has_single_bit(width) && width <= 8 &&
      selection.is_sorted_out() && std::ranges::none_of(arrays, may_hold_nulls)) {
    return {static_cast<std::int64_t>(selection.size()),
            0,
            {nullptr, word_mover(layout.size)(arrays, selection, pool)}};
  }
  return RunGatherer(arrays, selection.runs(), pool).gather(layout);
}

}  // namespace stretto
