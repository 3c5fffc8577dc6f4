#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "core/error.h"
#include "schedule/scheduler.h"

namespace stretto {

// Reads off a report how far its trial has come and how well it is doing.
class ProgressReader {
 public:
  struct Reading {
    double time = 0;
    // More is better. It is minus infinity for NaN, and for a report that misses a constraint.
    double score = 0;
    bool diverged = false;
  };

  explicit ProgressReader(const SchedulerTask& task)
      : time_attr_(task.spec.string("time_attr")), objective_(task.settings.effective_objective()) {
    require(objective_.complete(), "The scheduler {} must know what to rank by. Set {} and {}.",
            task.spec.name, setting_name("metric", R"("loss")"), setting_name("mode", R"("min")"));
  }

  // Returns nothing unless the report has both the time and the metric.
  std::optional<Reading> read(const Report& report) const {
    const auto time = report.number(time_attr_);
    const auto value = report.number(objective_.metric);
    if (!time || !value || !std::isfinite(*time)) return std::nullopt;
    return Reading{*time, objective_.score(report.violation > 0 ? NAN : *value),
                   std::isnan(*value)};
  }

 private:
  std::string time_attr_;
  Objective objective_;
};

}  // namespace stretto
