// Trials that ask for their parameters as they run, from which the run learns its space.
#pragma once

#include "state/run_state.h"

namespace stretto {

// Turns what a trial has said into the fact to record: the whole config, and only those domains
// that are new to the run's space, or widen it.
TrialDefined as_fact(const RunState& run, TrialDefined said);

}  // namespace stretto
