#include <boost/json/src.hpp>

#include "core/json.h"
#include "core/limits.h"

namespace stretto {
namespace {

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
