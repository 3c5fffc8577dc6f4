#include "core/spec.h"

#include <cmath>
#include <limits>

#include "core/error.h"

namespace stretto {

const Value* Spec::option(std::string_view key) const {
  const Value* value = options.find(key);
  return value == nullptr || value->is_none() ? nullptr : value;
}

std::optional<double> Spec::number(std::string_view key) const {
  const Value* value = option(key);
  if (value == nullptr) return std::nullopt;
  const auto result = value->number();
  require(result && !std::isnan(*result), "{} must be a number, not '{}'.", key,
          brief_text(*value));
  return result;
}

double Spec::number(std::string_view key, double fallback) const {
  return number(key).value_or(fallback);
}

std::string Spec::string(std::string_view key, std::string_view fallback) const {
  const Value* value = option(key);
  if (value == nullptr) return std::string(fallback);
  const auto* result = value->as<std::string>();
  require(result != nullptr, "{} must be a string, not {}.", key, brief_text(*value));
  return to_text(*value);
}

bool Spec::flag(std::string_view key, bool fallback) const {
  return number(key, fallback ? 1 : 0) != 0;
}

Mode parse_mode(std::string_view name) {
  if (name.empty()) return Mode::unset;
  require(name == "min" || name == "max", R"(mode must be "min" or "max", not "{}".)", name);
  return name == "min" ? Mode::min : Mode::max;
}

std::string_view name_of(Mode mode) {
  if (mode == Mode::unset) return "";
  return mode == Mode::min ? "min" : "max";
}

double Objective::score(double value) const {
  if (std::isnan(value)) return -std::numeric_limits<double>::infinity();
  return mode == Mode::min ? -value : value;
}

}  // namespace stretto
