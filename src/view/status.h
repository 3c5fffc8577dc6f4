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

// `done_before` is the run's done_count() when this driver started. The journal of a run that
// `was_killed` still has trials that run.
Status status_of(const RunState& run, const Columns& columns, double now, std::size_t done_before,
                 bool was_killed = false);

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

}  // namespace stretto
