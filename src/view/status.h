// A run at one moment, in words, for any of the displays.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/run_state.h"
#include "view/table.h"

namespace stretto {

// The user's choice of table columns; where empty, we choose.
struct Columns {
  std::vector<std::string> metrics;
  std::vector<std::string> parameters;
};

struct Status {
  std::string name;
  // It runs from 0 to 1, and is empty if the run has no known end.
  std::optional<double> fraction;
  // "12/40 trials, 9.1 s, about 21 s left".
  std::string progress;
  // The run's best report.
  std::string best;
  // With several objectives: how many trials lie on the Pareto front.
  std::string front;
  // The leaders or trials from along that front, and then trials that are running.
  Table trials;
  std::string activity;
  std::string queue;
};

// `done_before` is the run's done_count() when this driver started.
Status status_of(const RunState& run, const Columns& columns, double now, std::size_t done_before);

std::string terminal_frame(const Status& status, std::size_t width, std::size_t height,
                           bool colour);
std::string notebook_html(const Status& status);

// Where the model of the run's best report lies, given the run's folder; empty if it has none.
std::string best_checkpoint_text(const RunState& run, const std::string& folder);

// "lr=0.01, width=64".
std::string parameters_text(const RunState& run, const Trial& trial);
// "running", "stopped early", "failed (timeout)".
std::string condition_text(const Trial& trial);
std::string resize_text(const RunState& run, const Allocated& resized);

// For a run that left much idle: what a range could have saved, or why its own saved nothing.
std::string range_advice_text(const RunState& run, const RunEnded& ended);

// How the ranks of the best trial, or else of the first that has any, spent their time.
std::string rank_time_text(const RunState& run);

std::string slot_time_text(const SlotTime& time);
// It has a line for the cache and one for suspended trials, if the run has used them.
std::string memory_use_text(const MemoryUse& use);

}  // namespace stretto
