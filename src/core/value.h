// Configs and metrics: what JSON can hold, plus tuples, keys of any type and opaque objects.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace stretto {

class Value;
struct Item;

using List = std::vector<Value>;
// In insertion order. Dicts are small, so lookups scan.
using Dict = std::vector<Item>;

struct Tuple {
  List items;
  bool operator==(const Tuple& other) const;
};

// An object that only a front end can rebuild, from `payload`. Everything else uses `shown`.
struct Opaque {
  std::string payload;
  std::shared_ptr<const Value> shown;
  bool operator==(const Opaque& other) const { return payload == other.payload; }
};

class Value {
 public:
  // The order is part of the journal's format.
  using Variant = std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Tuple,
                               Dict, Opaque>;

  // Copies and the destructor are not inline: they are recursive, and slow to compile in each file.
  Value() = default;
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  // NOLINTBEGIN(google-explicit-constructor): values are written as literals.
  Value(bool flag);
  Value(int number);
  Value(std::int64_t number);
  Value(double number);
  Value(const char* string);
  Value(std::string string);
  Value(List list);
  Value(Tuple tuple);
  Value(Dict dict);
  Value(Opaque opaque);
  // NOLINTEND(google-explicit-constructor)

  // Null when the value has another type.
  template <typename T>
  const T* as() const {
    return std::get_if<T>(&data_);
  }
  template <typename T>
  T* as() {
    return std::get_if<T>(&data_);
  }
  const Variant& variant() const { return data_; }

  bool is_none() const { return data_.index() == 0; }
  // Booleans, integers and floats count.
  std::optional<double> number() const;
  // The elements of a list or a tuple, else null.
  const List* sequence() const;

  // The entry of a dict or the element of a sequence; null if there is none.
  const Value* child(const Value& key) const;
  // Looks a name up in nested dicts: "a/b" finds {"a/b": 1} and {"a": {"b": 1}}.
  const Value* find(std::string_view path) const;

  bool operator==(const Value& other) const;

 private:
  Variant data_;
};

struct Item {
  Value key;
  Value value;
  bool operator==(const Item&) const = default;
};

// Replaces the entry for `key`, or appends one.
void set(Dict& dict, Value key, Value value);

// Lays `changes` over it, dict by dict.
void merge_into(Value& whole, const Value& changes);

// The leaves of nested dicts, under names joined with "/".
using FlatItems = std::vector<std::pair<std::string, const Value*>>;
FlatItems flatten(const Value& value);

// Writes the value as Python's str() would.
std::string to_text(const Value& value);
// Rounds floats and cuts long values, for tables and messages.
std::string brief_text(const Value& value);
// An integer or a float, if the whole text is one. "1e-4", "nan" and "inf" are.
std::optional<Value> parse_number(std::string_view digits);
void append_float(std::string& out, double number);

}  // namespace stretto
