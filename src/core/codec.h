// The binary encoding of journal records and wire messages; docs/journal.md describes it.
//
// A struct is stored as its fields in order, and a variant or an enum as its position. So in any
// type that reaches the journal, append new fields and alternatives, and never reorder or remove.
#pragma once

#include <boost/pfr/core.hpp>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "core/value.h"

namespace stretto {

template <typename T>
concept Record = std::is_class_v<T> && std::is_aggregate_v<T>;

class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(out) {}

  void put(double number);
  void put(const std::string& string);
  void put(const Value& value);

  template <std::unsigned_integral T>
  void put(T number) {
    put_varint(number);
  }
  template <std::signed_integral T>
  void put(T number) {
    const auto doubled = static_cast<std::uint64_t>(number) << 1U;
    put_varint(number < 0 ? ~doubled : doubled);
  }
  template <typename T>
    requires std::is_enum_v<T>
  void put(T choice) {
    put(static_cast<std::underlying_type_t<T>>(choice));
  }
  template <typename T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }
  template <typename T>
  void put(const std::vector<T>& elements) {
    put(elements.size());
    for (const T& element : elements) put(element);
  }
  template <typename... T>
  void put(const std::variant<T...>& variant) {
    put(variant.index());
    std::visit([this](const auto& alternative) { this->put(alternative); }, variant);
  }
  template <Record T>
  void put(const T& record) {
    put(boost::pfr::tuple_size_v<T>);
    boost::pfr::for_each_field(record, [this](const auto& field) { this->put(field); });
  }

 private:
  void put_varint(std::uint64_t number);

  std::string& out_;
};

// Any bytes may be given to it: what does not decode throws an Error of kind `corrupt`.
class Decoder {
 public:
  explicit Decoder(std::string_view in) : in_(in) {}

  void expect_end() const;

  void get(double& number);
  void get(std::string& string);
  void get(Value& value);

  template <std::unsigned_integral T>
  void get(T& number) {
    number = narrow<T>(get_varint());
  }
  template <std::signed_integral T>
  void get(T& number) {
    const std::uint64_t folded = get_varint();
    number = narrow<T>(static_cast<std::int64_t>((folded >> 1U) ^ (0 - (folded & 1U))));
  }
  template <typename T>
    requires std::is_enum_v<T>
  void get(T& choice) {
    choice = static_cast<T>(read<std::underlying_type_t<T>>());
  }
  template <typename T>
  void get(std::optional<T>& maybe) {
    maybe = read<bool>() ? std::optional<T>(read<T>()) : std::nullopt;
  }
  template <typename T>
  void get(std::vector<T>& elements) {
    const std::size_t count = get_length();
    descend();
    // A false count must not reserve more than the bytes can fill.
    elements.reserve(count < 64 ? count : 64);
    for (std::size_t index = 0; index < count; ++index) get(elements.emplace_back());
    --depth_;
  }
  template <typename... T>
  void get(std::variant<T...>& variant) {
    const auto wanted = read<std::size_t>();
    std::size_t index = 0;
    const bool known = ((index++ == wanted && (get(variant.template emplace<T>()), true)) || ...);
    if (!known) reject("an unknown kind of record");
  }
  // Fields that an older writer did not know keep their defaults.
  template <Record T>
  void get(T& record) {
    const auto stored = read<std::size_t>();
    if (stored > boost::pfr::tuple_size_v<T>) reject("a record with unknown fields");
    boost::pfr::for_each_field(record, [&](auto& field, std::size_t index) {
      if (index < stored) this->get(field);
    });
  }

  template <typename T>
  T read() {
    T result{};
    get(result);
    return result;
  }

 private:
  template <typename T, typename Wide>
  static T narrow(Wide wide) {
    if (static_cast<Wide>(static_cast<T>(wide)) != wide) reject("a number out of range");
    return static_cast<T>(wide);
  }

  [[noreturn]] static void reject(std::string_view what);
  std::uint64_t get_varint();
  std::size_t get_length();
  std::string_view take(std::size_t count);
  void descend();

  std::string_view in_;
  int depth_ = 0;
};

template <typename T>
T decode(std::string_view bytes) {
  Decoder decoder(bytes);
  T result = decoder.read<T>();
  decoder.expect_end();
  return result;
}

}  // namespace stretto
