// Why trials are not running. Worked out from the state, so it can be read at any time.
#pragma once

#include <string>

#include "state/run_state.h"

namespace stretto {

// Empty for a trial that has ended, or runs with all that it needs. `live` is whether a driver has
// the run.
std::string waiting_reason(const RunState& run, const Trial& trial, bool live);

// The same for the queue as a whole, with the samples not yet drawn; empty if nothing waits.
std::string queue_summary(const RunState& run, bool live);

}  // namespace stretto
