// A run and its trials as plain values, for the command and the page.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "results/run_view.h"
#include "view/status.h"

namespace stretto {

// "running", "finished", "interrupted", "stopped", or "killed" if its driver has gone unannounced.
std::string state_of(const RunView& view);
// For how long a driver has had the run, until now if one still has.
double seconds_of(const RunView& view);
Status status_now(const RunView& view);
// Returns the trial whose latest value of the run's metric is best; null if no trial has one.
const Trial* leader_of(const RunState& run);
// Returns the files of standard output and standard error.
std::array<std::string, 2> output_paths(const RunView& view, const Trial& trial);

// Its name, state, time and counts.
Dict run_progress(const RunView& view);
// The same with its best report, its Pareto front and its findings.
Value run_summary(RunView view);
// A trial's summary, with the metrics and the checkpoint of its best report in place of its last.
Value best_report_summary(RunView& view, const Trial& trial, const Objective& objective);
// Null unless the scheduler has forecast a report that the trial has yet to make.
Value forecast_summary(const Trial& trial);
Value trial_summary(const RunView& view, const Trial& trial);
List findings_of(const RunState& run);

}  // namespace stretto
