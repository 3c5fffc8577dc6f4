#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/ids.h"
#include "core/value.h"

namespace stretto {

// Why a trial ended without failing.
enum class StopReason : std::uint8_t {
  none,
  returned,
  reported_done,
  stop_rule,
  scheduler,
  max_t,
  not_promoted,
  time_budget,
  run_stopped,
  not_resumed,
  user,
};

std::string_view name_of(StopReason reason);
// Whether nothing cut the trial short.
constexpr bool is_full_course(StopReason reason) {
  return reason == StopReason::returned || reason == StopReason::reported_done ||
         reason == StopReason::stop_rule || reason == StopReason::max_t;
}

// The answer to a report. A trial that is told to `resize` saves, ends and starts again at once; to
// the scheduler and the journal it proceeds.
enum class Verdict : std::uint8_t { proceed, stop, pause, resize };

// What a worker knows of the seconds that an attempt has spent on set-up, at its first report.
struct SetUpSeen {
  // These lie before the first step: imports of the user's modules, and loading the trainable.
  double before = 0;
  // These lie within it: in cached functions, and where a profile has found imports or loading.
  double cached = 0;
  std::optional<double> loading;
};

// The best value that a trial is expected to reach, and the ends of its 90% interval.
struct ValueForecast {
  // The report that the forecast is for: the last, or else the furthest that any trial has made.
  std::uint64_t sequence = 0;
  double expected = 0;
  double at_worst = 0;
  double at_best = 0;
};

// One report of a trial.
struct Report {
  // The position in the trial's history, from 1. A report supersedes all reports from its position
  // on.
  std::uint64_t sequence = 0;
  Value metrics;
  double unix_time = 0;
  double step_seconds = 0;
  double total_seconds = 0;
  std::uint64_t steps_since_restore = 0;
  double seconds_since_restore = 0;
  std::int32_t pid = 0;
  // The trial could end here, and would pick up from a checkpoint.
  bool can_pause = false;
  // If the trial is stopped here, it saves a checkpoint before it ends.
  bool saves_on_stop = false;

  // The engine fills in these four.
  NodeId node{};
  std::optional<std::uint32_t> checkpoint;
  Verdict verdict = Verdict::proceed;
  StopReason stop_reason = StopReason::none;
  // 0 for a lone process.
  std::uint32_t world_size = 0;
  // The batch size over all ranks, if the trial's loaders keep it fixed at any number of ranks.
  std::uint32_t global_batch = 0;
  // The trial's processes could wait here while another trial has their CPUs.
  bool can_suspend = false;
  std::optional<SetUpSeen> set_up;
  // The scheduler has judged the report by it.
  std::optional<ValueForecast> forecast;
  // The trial is paused only to make room, and goes back into the queue.
  bool requeues = false;
  // How far the trial's latest values miss the run's constraints. It is 0 if they meet them, and
  // NaN while one of the values has yet to be reported.
  double violation = 0;

  // Whether a scheduler may pause the trial here, in one way or the other.
  bool can_wait() const { return can_pause || can_suspend; }

  // A metric, or a counter that is added to every result, if it is there and is a number.
  std::optional<double> number(std::string_view name) const;
};

}  // namespace stretto
