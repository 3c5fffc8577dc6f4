#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "core/error.h"
#include "core/row.h"
#include "core/spec.h"

namespace stretto {

// Reads off a row how far its trial has come and how well it is doing.
class Gauge {
 public:
  struct Reading {
    double time = 0;
    // More is better, and NaN is minus infinity.
    double merit = 0;
    bool diverged = false;
  };

  Gauge(std::string_view owner, const Spec& spec, std::string_view usual_time_attr,
        Objective objective)
      : time_attr_(spec.string("time_attr", usual_time_attr)), objective_(std::move(objective)) {
    require(
        objective_.complete(),
        R"({} must know what to rank by. Set both in TuneConfig, as in metric="loss", mode="min".)",
        owner);
  }

  const std::string& time_attr() const { return time_attr_; }

  bool has_reached(const Row& row, double time) const { return row.number(time_attr_) >= time; }

  // None unless the row has both numbers.
  std::optional<Reading> read(const Row& row) const {
    const auto time = row.number(time_attr_);
    const auto score = row.number(objective_.metric);
    if (!time || !score || !std::isfinite(*time)) return std::nullopt;
    return Reading{*time, objective_.merit(*score), std::isnan(*score)};
  }

 private:
  std::string time_attr_;
  Objective objective_;
};

}  // namespace stretto
