#include "core/json.h"

#include <algorithm>
#include <array>
#include <boost/json/src.hpp>
#include <boost/nowide/utf/convert.hpp>
#include <cmath>

#include "core/limits.h"
#include "core/overloaded.h"

namespace stretto {
namespace {

// Boost.JSON writes the strings. It cannot indent and it writes 0.5 as 5E-1, so the layout and the
// numbers are written here, as Python writes them.
struct JsonWriter {
  std::string& out;
  bool pretty = false;
  bool strict = false;
  std::size_t depth = 0;
  boost::json::serializer serializer;

  void write(const Value& value) {
    std::visit(
        Overloaded{
            [&](std::monostate) { out += "null"; },
            [&](bool flag) { out += flag ? "true" : "false"; },
            [&](std::int64_t whole) { out += std::to_string(whole); },
            [&](double real) { write_float(real); },
            [&](const std::string& string) { write_string(string); },
            [&](const List& list) { write_all('[', list, ']'); },
            [&](const Tuple& tuple) { write_all('[', tuple.items, ']'); },
            [&](const Dict& dict) { pretty ? write_sorted(dict) : write_all('{', dict, '}'); },
            [&](const Opaque& opaque) { write(*opaque.shown); },
        },
        value.variant());
  }

  void write(const Item& item) {
    const auto* name = item.key.as<std::string>();
    name != nullptr ? write_string(*name) : write_string(to_text(item.key));
    out += ": ";
    write(item.value);
  }

  void write_float(double real) {
    if (std::isfinite(real)) return append_float(out, real);
    const char* infinity = real > 0 ? "Infinity" : "-Infinity";
    const char* name = std::isnan(real) ? "NaN" : infinity;
    out += strict ? "null" : name;
  }

  void write_string(const std::string& string) {
    const auto is_plain = [](char it) { return it >= ' ' && it <= '~' && it != '"' && it != '\\'; };
    if (std::ranges::all_of(string, is_plain)) {
      out.append(1, '"').append(string) += '"';
      return;
    }
    const std::string utf8 = boost::nowide::utf::convert_string<char>(string);
    std::array<char, 256> buffer{};
    for (serializer.reset(boost::json::string_view(utf8)); !serializer.done();)
      out += serializer.read(buffer.data(), buffer.size());
  }

  void write_sorted(Dict dict) {
    std::ranges::stable_sort(dict, {}, [](const Item& item) { return to_text(item.key); });
    write_all('{', dict, '}');
  }

  template <typename Element>
  void write_all(char open, const std::vector<Element>& elements, char close) {
    out += open;
    ++depth;
    for (const Element& element : elements) {
      if (&element != elements.data()) out += pretty ? "," : ", ";
      break_line();
      write(element);
    }
    --depth;
    if (!elements.empty()) break_line();
    out += close;
  }

  void break_line() {
    if (pretty) out.append("\n").append(2 * depth, ' ');
  }
};

Value converted(const boost::json::value& json) {
  if (const auto* flag = json.if_bool()) return *flag;
  if (const auto* whole = json.if_int64()) return *whole;
  if (json.is_number()) return json.to_number<double>();
  if (const auto* string = json.if_string()) return std::string(*string);
  if (const auto* array = json.if_array()) {
    List list;
    for (const auto& element : *array) list.push_back(converted(element));
    return list;
  }
  if (const auto* object = json.if_object()) {
    Dict dict;
    for (const auto& member : *object)
      dict.push_back({std::string(member.key()), converted(member.value())});
    return dict;
  }
  return {};
}

}  // namespace

void append_json(std::string& out, const Value& value) { JsonWriter{.out = out}.write(value); }

std::string strict_json(const Value& value) {
  std::string out;
  JsonWriter{.out = out, .strict = true}.write(value);
  return out;
}

std::string pretty_json(const Value& value) {
  std::string out;
  JsonWriter{.out = out, .pretty = true}.write(value);
  return out;
}

std::optional<Value> parse_json(std::string_view json) {
  boost::json::parse_options options;
  options.max_depth = kMaxNesting - 1;
  options.numbers = boost::json::number_precision::precise;
  options.allow_infinity_and_nan = true;
  options.allow_invalid_utf8 = true;
  boost::system::error_code error;
  const boost::json::value parsed = boost::json::parse(json, error, {}, options);
  return error ? std::nullopt : std::optional(converted(parsed));
}

}  // namespace stretto
