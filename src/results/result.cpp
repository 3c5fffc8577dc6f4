#include "results/result.h"

#include <cmath>

#include "core/text.h"
#include "journal/layout.h"

namespace stretto {

RowOrigin origin_of(const Experiment& experiment, TrialId trial, NodeId node) {
  const NodeSpec& spec = experiment.cluster().spec(node);
  return {experiment.id_of(trial), spec.hostname, spec.address};
}

Dict result_of(const Row& row, const RowOrigin& origin) {
  constexpr std::size_t kAddedKeys = 15;
  const Dict& metrics = *row.metrics.as<Dict>();
  Dict result;
  result.reserve(metrics.size() + kAddedKeys);
  result.assign(metrics.begin(), metrics.end());
  const auto add = [&](const char* key, Value value, bool reported_one_wins = false) {
    if (row.metrics.find(key) == nullptr) {
      result.push_back({key, std::move(value)});
    } else if (!reported_one_wins) {
      set(result, key, std::move(value));
    }
  };
  add("timestamp", static_cast<std::int64_t>(std::llround(std::floor(row.unix_time))));
  add("checkpoint_dir_name", row.checkpoint ? Value(checkpoint_name(*row.checkpoint)) : Value());
  if (row.checkpoint) add("should_checkpoint", true, true);
  add("done", row.verdict == Verdict::stop, row.verdict != Verdict::stop);
  add("training_iteration", static_cast<std::int64_t>(row.sequence), true);
  add("trial_id", origin.trial_id);
  add("date", date_text(row.unix_time));
  add("time_this_iter_s", row.step_seconds, true);
  add("time_total_s", row.total_seconds);
  add("pid", row.pid);
  add("hostname", origin.hostname);
  add("node_ip", origin.address);
  add("time_since_restore", row.seconds_since_restore);
  add("iterations_since_restore", static_cast<std::int64_t>(row.steps_since_restore));
  if (row.world_size > 0) add("world_size", std::int64_t{row.world_size}, true);
  return result;
}

}  // namespace stretto
