#pragma once

#include <cstdint>
#include <memory>
#include <vector>

// The Arrow C data interface. Its specification fixes these two layouts and has every user declare
// them, so that pyarrow can hand arrays over with no copy and nothing to link.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
#endif

namespace stretto {

// How a column's values lie in memory, which is all that moving them needs.
struct Layout {
  enum class Kind : std::uint8_t { nulls, bits, fixed, bytes, list, fixed_list, record };
  Kind kind = Kind::nulls;
  // Bytes of a value or of an offset; for a fixed_list, elements.
  std::int64_t size = 0;
  std::vector<Layout> children;
};

// Refuses, naming the column, a type that cannot be moved.
Layout layout_of(const ArrowSchema& schema);

// Takes over the array, and releases it with the last reference.
std::shared_ptr<const ArrowArray> adopt(ArrowArray& array);

using Buffer = std::shared_ptr<std::byte>;

// An array whose memory is ours.
struct Column {
  std::int64_t length = 0;
  std::int64_t null_count = 0;
  // In Arrow's order. That for validity is null if nothing is.
  std::vector<Buffer> buffers;
  std::vector<Column> children;
};

ArrowArray export_column(Column column);

}  // namespace stretto
