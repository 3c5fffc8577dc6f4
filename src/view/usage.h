// How a run has used its time and its memory, for the lines at its end.
#pragma once

#include <string>

#include "state/run_state.h"

namespace stretto {

// For a run that left much idle: what a range could have saved, or why its own saved nothing.
std::string range_advice_text(const RunState& run, const RunEnded& ended);

// How the ranks of the best trial, or else of the first that has any, spent their time.
std::string rank_time_text(const RunState& run);

std::string slot_time_text(const SlotTime& time);
// It has a line for the cache and one for suspended trials, if the run has used them.
std::string memory_use_text(const MemoryUse& use);

}  // namespace stretto
