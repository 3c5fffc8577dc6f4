#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/value.h"

namespace stretto {

// Names a searcher, scheduler or stop rule and holds its options, as the journal stores them.
// An option that is absent or None takes the fallback; one of the wrong type is refused.
struct Spec {
  std::string name;
  Value options;

  const Value* option(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  double number(std::string_view key, double fallback) const;
  // For an option that has a default, and so is there.
  double real(std::string_view key) const { return number(key).value(); }
  std::string string(std::string_view key, std::string_view fallback = "") const;
  bool flag(std::string_view key, bool fallback = false) const;
};

enum class Mode : std::uint8_t { unset, min, max };

// "" is unset.
Mode parse_mode(std::string_view name);
std::string_view name_of(Mode mode);

struct Objective {
  std::string metric;
  Mode mode = Mode::unset;

  bool operator==(const Objective&) const = default;
  bool complete() const { return !metric.empty() && mode != Mode::unset; }
  // The metric's value turned so that more is better, with NaN as the worst.
  double score(double value) const;
};

}  // namespace stretto
