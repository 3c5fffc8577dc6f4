#include "core/report.h"

#include <cmath>

namespace stretto {

std::string_view name_of(StopReason reason) {
  switch (reason) {
    case StopReason::none: break;
    case StopReason::returned: return "returned";
    case StopReason::reported_done: return "reported done";
    case StopReason::stop_rule: return "stop rule";
    case StopReason::scheduler: return "stopped early";
    case StopReason::max_t: return "reached max_t";
    case StopReason::not_promoted: return "not promoted";
    case StopReason::time_budget: return "time budget";
    case StopReason::run_stopped: return "run stopped";
    case StopReason::not_resumed: return "not resumed";
    case StopReason::user: return "stopped by you";
  }
  return "";
}

std::optional<double> Report::number(std::string_view name) const {
  if (name == "time_total_s") return total_seconds;
  if (name == "time_since_restore") return seconds_since_restore;
  if (name == "iterations_since_restore") return static_cast<double>(steps_since_restore);
  if (name == "timestamp") return std::floor(unix_time);
  if (const Value* reported = metrics.find(name)) return reported->number();
  if (name == "training_iteration") return static_cast<double>(sequence);
  if (name == "time_this_iter_s") return step_seconds;
  return std::nullopt;
}

}  // namespace stretto
