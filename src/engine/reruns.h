// When a run turns from its search to running its best configs again, and which of them is next.
#pragma once

#include <optional>

#include "state/run_state.h"

namespace stretto {

// Whether what is left of the time budget is needed for the reruns.
bool must_end_search(const RunState& run, double now);

// The first trial of the finalist that has had the fewest reruns. It returns none while the
// search's last trials may still change who the finalists are. It looks at every trial.
std::optional<TrialId> next_to_rerun(const RunState& run);

}  // namespace stretto
