#include "data/arrow.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <string_view>

#include "core/error.h"

namespace stretto {
namespace {

std::int64_t number_in(std::string_view digits) {
  std::int64_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

// 0 for a type that is not of fixed width.
std::int64_t width_of(std::string_view format) {
  if (format == "c" || format == "C") return 1;
  if (format == "s" || format == "S" || format == "e") return 2;
  if (format == "i" || format == "I" || format == "f") return 4;
  if (format == "l" || format == "L" || format == "g") return 8;
  if (format == "tdD" || format == "tts" || format == "ttm" || format == "tiM") return 4;
  if (format == "tin") return 16;
  if (format.starts_with('t')) return 8;
  if (format.starts_with("w:")) return number_in(format.substr(2));
  if (!format.starts_with("d:")) return 0;
  return std::ranges::count(format, ',') == 2 ? number_in(format.substr(format.rfind(',') + 1)) / 8
                                              : 16;
}

Layout layout_in(const ArrowSchema& schema, std::string_view column) {
  using enum Layout::Kind;
  const std::string_view format = schema.format;
  require(schema.dictionary == nullptr, "The column '{}' is dictionary-encoded. Decode it first.",
          column);
  std::vector<Layout> children;
  for (const ArrowSchema* child :
       std::span(schema.children, static_cast<std::size_t>(schema.n_children)))
    children.push_back(
        layout_in(*child, column.empty() && child->name != nullptr ? child->name : column));
  if (format == "n") return {nulls};
  if (format == "b") return {bits};
  if (format == "u" || format == "z") return {bytes, 4};
  if (format == "U" || format == "Z") return {bytes, 8};
  if (format == "+l" || format == "+m") return {list, 4, children};
  if (format == "+L") return {list, 8, children};
  if (format == "+s") return {record, 0, children};
  if (format.starts_with("+w:")) return {fixed_list, number_in(format.substr(3)), children};
  require(width_of(format) > 0,
          "The column '{}' has an Arrow type that cannot be batched (format '{}'). Leave it out.",
          column, format);
  return {fixed, width_of(format)};
}

// What an exported array points to.
struct Exported {
  std::vector<Buffer> buffers;
  std::vector<const void*> addresses;
  std::vector<ArrowArray> children;
  std::vector<ArrowArray*> child_addresses;
};

void release_exported(ArrowArray* array) {
  const std::unique_ptr<Exported> exported(static_cast<Exported*>(array->private_data));
  for (ArrowArray& child : exported->children) {
    if (child.release != nullptr) child.release(&child);
  }
  array->release = nullptr;
}

}  // namespace

Layout layout_of(const ArrowSchema& schema) { return layout_in(schema, ""); }

std::shared_ptr<const ArrowArray> adopt(ArrowArray& array) {
  struct Owner : ArrowArray {
    explicit Owner(const ArrowArray& moved) : ArrowArray(moved) {}
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() { release(this); }
  };
  require(array.release != nullptr, "An Arrow array was handed over twice.");
  auto owner = std::make_shared<Owner>(array);
  array.release = nullptr;
  return owner;
}

ArrowArray export_column(Column column) {
  auto exported = std::make_unique<Exported>(Exported{std::move(column.buffers)});
  for (const Buffer& buffer : exported->buffers) exported->addresses.push_back(buffer.get());
  for (Column& child : column.children)
    exported->children.push_back(export_column(std::move(child)));
  for (ArrowArray& child : exported->children) exported->child_addresses.push_back(&child);
  return {.length = column.length,
          .null_count = column.null_count,
          .n_buffers = std::ssize(exported->addresses),
          .n_children = std::ssize(exported->children),
          .buffers = exported->addresses.data(),
          .children = exported->child_addresses.data(),
          .release = release_exported,
          .private_data = exported.release()};
}

}  // namespace stretto
