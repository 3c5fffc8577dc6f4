#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "core/error.h"
#include "core/report.h"
#include "core/spec.h"

namespace stretto {

// Reads off a report how far its trial has come and how well it is doing.
class ProgressReader {
 public:
  struct Reading {
    double time = 0;
    // More is better, and NaN is minus infinity.
    double score = 0;
    bool diverged = false;
  };

  ProgressReader(std::string_view owner, const Spec& spec, std::string_view usual_time_attr,
                 Objective objective)
      : time_attr_(spec.string("time_attr", usual_time_attr)), objective_(std::move(objective)) {
    require(
        objective_.complete(),
        R"({} must know what to rank by. Set both in TuneConfig, as in metric="loss", mode="min".)",
        owner);
  }

  const std::string& time_attr() const { return time_attr_; }

  bool has_reached(const Report& report, double time) const {
    return report.number(time_attr_) >= time;
  }

  // None unless the report has both numbers.
  std::optional<Reading> read(const Report& report) const {
    const auto time = report.number(time_attr_);
    const auto value = report.number(objective_.metric);
    if (!time || !value || !std::isfinite(*time)) return std::nullopt;
    return Reading{*time, objective_.score(*value), std::isnan(*value)};
  }

 private:
  std::string time_attr_;
  Objective objective_;
};

}  // namespace stretto
