#pragma once

#include "state/run_state.h"
#include "wire/messages.h"

namespace stretto {

// The checkpoint that the trial's next attempt resumes from; empty if there is none.
std::string resume_path(const RunState& run, const Trial& trial, const std::string& folder);

// What each process of a trial that has just been placed is told, by rank.
std::vector<Launch> launch_orders(const RunState& run, const Trial& trial,
                                  const std::string& folder);

}  // namespace stretto
