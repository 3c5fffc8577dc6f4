#include "data/gather.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/error.h"

namespace stretto {
namespace {

using Arrays = std::span<const ArrowArray* const>;

// Consecutive elements of one array, not counting its offset.
struct Run {
  std::size_t array = 0;
  std::int64_t start = 0;
  std::int64_t length = 0;
};

std::size_t as_size(std::int64_t count) { return static_cast<std::size_t>(count); }

template <typename T>
const T* buffer_of(const ArrowArray& array, int index) {
  return static_cast<const T*>(array.buffers[index]);
}

bool may_hold_nulls(const ArrowArray* array) {
  return array->null_count != 0 && array->buffers[0] != nullptr;
}

// The common case, and bound by cache misses: the loop is kept short so that many overlap.
template <typename Word>
void copy_words(Arrays arrays, std::span<const RowRef> rows, std::byte* target) {
  std::vector<const std::byte*> starts;
  for (const ArrowArray* array : arrays)
    starts.push_back(buffer_of<std::byte>(*array, 1) + (as_size(array->offset) * sizeof(Word)));
  const std::byte* const* start = starts.data();
  for (const RowRef row : rows) {
    std::memcpy(target, start[row.array()] + (as_size(row.row()) * sizeof(Word)), sizeof(Word));
    target += sizeof(Word);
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
    std::size_t size = 0;
    for (const Run& span : spans) size += as_size(span.length);
    std::byte* target = column_.buffers.emplace_back(pool_.take(size)).get();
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

Column gather(const Layout& layout, Arrays arrays, std::span<const RowRef> rows, BufferPool& pool) {
  if (layout.kind == Layout::Kind::fixed && (layout.size == 4 || layout.size == 8) &&
      std::ranges::none_of(arrays, may_hold_nulls)) {
    Buffer values = pool.take(rows.size() * as_size(layout.size));
    (layout.size == 4 ? copy_words<std::uint32_t> : copy_words<std::uint64_t>)(arrays, rows,
                                                                               values.get());
    return {std::ssize(rows), 0, {nullptr, std::move(values)}};
  }
  std::vector<Run> runs;
  for (const RowRef row : rows) {
    if (!runs.empty() && runs.back().array == row.array() &&
        runs.back().start + runs.back().length == row.row()) {
      ++runs.back().length;
    } else {
      runs.push_back({row.array(), row.row(), 1});
    }
  }
  return RunGatherer(arrays, runs, pool).gather(layout);
}

}  // namespace stretto
