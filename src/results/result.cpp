#include "results/result.h"

#include <cmath>

#include "core/text.h"
#include "journal/layout.h"

namespace stretto {

ReportOrigin origin_of(const RunState& run, TrialId trial, NodeId node) {
  const NodeSpec& spec = run.cluster().spec(node);
  return {run.id_of(trial), spec.hostname, spec.address};
}

Dict result_of(const Report& report, const ReportOrigin& origin) {
  constexpr std::size_t kAddedKeys = 15;
  const Dict& metrics = *report.metrics.as<Dict>();
  Dict result;
  result.reserve(metrics.size() + kAddedKeys);
  result.assign(metrics.begin(), metrics.end());
  const auto add = [&](const char* key, Value value, bool reported_one_wins = false) {
    if (report.metrics.find(key) == nullptr) {
      result.push_back({key, std::move(value)});
    } else if (!reported_one_wins) {
      set(result, key, std::move(value));
    }
  };
  add("timestamp", static_cast<std::int64_t>(std::llround(std::floor(report.unix_time))));
  add("checkpoint_dir_name",
      report.checkpoint ? Value(checkpoint_name(*report.checkpoint)) : Value());
  if (report.checkpoint) add("should_checkpoint", true, true);
  add("done", report.verdict == Verdict::stop, report.verdict != Verdict::stop);
  add("training_iteration", static_cast<std::int64_t>(report.sequence), true);
  add("trial_id", origin.trial_id);
  add("date", date_text(report.unix_time));
  add("time_this_iter_s", report.step_seconds, true);
  add("time_total_s", report.total_seconds);
  add("pid", report.pid);
  add("hostname", origin.hostname);
  add("node_ip", origin.address);
  add("time_since_restore", report.seconds_since_restore);
  add("iterations_since_restore", static_cast<std::int64_t>(report.steps_since_restore));
  if (report.world_size > 0) add("world_size", std::int64_t{report.world_size}, true);
  return result;
}

const std::vector<std::string>& added_keys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> names = {"config", "experiment_tag"};
    for (const Item& item : result_of({.metrics = Dict{}, .checkpoint = 0, .world_size = 1}, {}))
      names.push_back(to_text(item.key));
    return names;
  }();
  return keys;
}

}  // namespace stretto
