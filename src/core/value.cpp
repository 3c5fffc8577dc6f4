#include "core/value.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/overloaded.h"
#include "core/text.h"

namespace stretto {
namespace {

void flatten_into(const Dict& dict, const std::string& prefix, FlatItems& out) {
  for (const auto& [key, value] : dict) {
    std::string name = prefix + to_text(key);
    if (const auto* nested = value.as<Dict>()) {
      flatten_into(*nested, name + "/", out);
    } else {
      out.emplace_back(std::move(name), &value);
    }
  }
}

std::string element_text(const Value& value) {
  const auto* string = value.as<std::string>();
  return string != nullptr ? format("'{}'", *string) : to_text(value);
}

std::string elements_text(const List& list) {
  std::vector<std::string> parts;
  for (const Value& element : list) parts.push_back(element_text(element));
  return join(parts, ", ");
}

std::string items_text(const Dict& dict) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : dict) {
    parts.push_back(format("{}: {}", element_text(key), element_text(value)));
  }
  return join(parts, ", ");
}

}  // namespace

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value::Value(bool flag) : data_(flag) {}
Value::Value(int number) : data_(std::int64_t{number}) {}
Value::Value(std::int64_t number) : data_(number) {}
Value::Value(double number) : data_(number) {}
Value::Value(const char* string) : data_(std::string(string)) {}
Value::Value(std::string string) : data_(std::move(string)) {}
Value::Value(List list) : data_(std::move(list)) {}
Value::Value(Tuple tuple) : data_(std::move(tuple)) {}
Value::Value(Dict dict) : data_(std::move(dict)) {}
Value::Value(Opaque opaque) : data_(std::move(opaque)) {}

bool Tuple::operator==(const Tuple& other) const { return items == other.items; }
bool Value::operator==(const Value& other) const { return data_ == other.data_; }

std::optional<double> Value::number() const {
  if (const auto* real = as<double>()) return *real;
  if (const auto* whole = as<std::int64_t>()) return static_cast<double>(*whole);
  if (const auto* flag = as<bool>()) return *flag ? 1.0 : 0.0;
  return std::nullopt;
}

const List* Value::sequence() const {
  const auto* tuple = as<Tuple>();
  return tuple != nullptr ? &tuple->items : as<List>();
}

const Value* Value::child(const Value& key) const {
  if (const auto* dict = as<Dict>()) {
    const auto item = std::ranges::find(*dict, key, &Item::key);
    return item == dict->end() ? nullptr : &item->value;
  }
  const List* elements = sequence();
  const auto* index = key.as<std::int64_t>();
  if (elements == nullptr || index == nullptr) return nullptr;
  const auto position = static_cast<std::size_t>(*index);
  return position < elements->size() ? &(*elements)[position] : nullptr;
}

const Value* Value::find(std::string_view path) const {
  const auto* dict = as<Dict>();
  if (dict == nullptr) return nullptr;
  std::string spelled;
  for (const auto& [key, value] : *dict) {
    const auto* name = key.as<std::string>();
    if (name == nullptr) name = &(spelled = to_text(key));
    if (!path.starts_with(*name)) continue;
    if (path.size() == name->size()) return &value;
    if (path[name->size()] != '/') continue;
    if (const Value* nested = value.find(path.substr(name->size() + 1))) return nested;
  }
  return nullptr;
}

void set(Dict& dict, Value key, Value value) {
  const auto item = std::ranges::find(dict, key, &Item::key);
  if (item == dict.end()) {
    dict.push_back({std::move(key), std::move(value)});
  } else {
    item->value = std::move(value);
  }
}

void merge_into(Value& whole, const Value& changes) {
  Dict* members = whole.as<Dict>();
  if (members == nullptr || changes.as<Dict>() == nullptr) {
    whole = changes;
    return;
  }
  for (const auto& [key, value] : *changes.as<Dict>()) {
    auto member = std::ranges::find(*members, key, &Item::key);
    if (member == members->end()) member = members->insert(member, {key, {}});
    merge_into(member->value, value);
  }
}

FlatItems flatten(const Value& value) {
  FlatItems out;
  if (const auto* dict = value.as<Dict>()) {
    out.reserve(dict->size());
    flatten_into(*dict, "", out);
  }
  return out;
}

std::optional<Value> parse_number(std::string_view digits) {
  if (digits.starts_with('+')) digits.remove_prefix(1);
  const auto read = [&](auto number) -> std::optional<Value> {
    const auto parsed = std::from_chars(digits.begin(), digits.end(), number);
    if (parsed.ec != std::errc() || parsed.ptr != digits.end()) return std::nullopt;
    return number;
  };
  auto whole = read(std::int64_t{0});
  return whole ? whole : read(0.0);
}

void append_float(std::string& out, double number) {
  if (std::isnan(number)) {
    out += "nan";
    return;
  }
  const double size = std::abs(number);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 48> buffer{};
  const auto written =
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), number,
                    plain ? std::chars_format::fixed : std::chars_format::scientific);
  out.append(buffer.data(), written.ptr);
  if (plain && number == std::floor(number)) out += ".0";
}

std::string to_text(const Value& value) {
  return std::visit(Overloaded{
                        [](std::monostate) { return std::string("None"); },
                        [](bool flag) { return std::string(flag ? "True" : "False"); },
                        [](std::int64_t whole) { return std::to_string(whole); },
                        [](double real) {
                          std::string out;
                          append_float(out, real);
                          return out;
                        },
                        [](const std::string& string) { return string; },
                        [](const List& list) { return format("[{}]", elements_text(list)); },
                        [](const Tuple& tuple) {
                          return format("({}{})", elements_text(tuple.items),
                                        tuple.items.size() == 1 ? "," : "");
                        },
                        [](const Dict& dict) { return format("{{{}}}", items_text(dict)); },
                        [](const Opaque& opaque) { return to_text(*opaque.shown); },
                    },
                    value.variant());
}

std::string brief_text(const Value& value) {
  constexpr std::size_t kWidest = 32;
  if (const auto* real = value.as<double>()) return format("{:.5g}", *real);
  std::string full = to_text(value);
  if (full.size() > kWidest) full = format("{}...", cut(full, kWidest - 3));
  std::ranges::replace_if(full, [](unsigned char byte) { return byte < ' '; }, ' ');
  return full;
}

}  // namespace stretto
