// Each takes the words after its name, and returns the exit status.
#pragma once

#include "cli/arguments.h"
#include "results/run_view.h"

namespace stretto {

int run_command(const Words& words);
int resume_command(const Words& words);
int submit_command(const Words& words);

int status_command(const Words& words);
int why_command(const Words& words);
int best_command(const Words& words);
int logs_command(const Words& words);
int export_command(const Words& words);

int stop_command(const Words& words);
int pause_command(const Words& words);
int continue_command(const Words& words);
int add_command(const Words& words);
int set_command(const Words& words);

int list_command(const Words& words);
int replay_command(const Words& words);
int clean_command(const Words& words);

int compare_command(const Words& words);
int dashboard_command(const Words& words);
int report_command(const Words& words);
int reference_command(const Words& words);

// The first of the words, of which there may be `most`, is a run's folder or name. These return its
// path, and the run there.
std::string path_named_in(const Words& words, std::size_t most = 1);
RunLocation run_named_in(const Words& words, std::size_t most = 1);
// Each word names a run. It refuses none, and one that is named twice.
std::vector<RunLocation> runs_named_in(const Words& words);
// What --metric and --mode ask for. Where they are empty, it is the run's own.
Objective objective_asked(const RunState& run, const std::string& metric, const std::string& mode);

}  // namespace stretto
