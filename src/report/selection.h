// Which trials a page keeps when it has no room for all.
#pragma once

#include <vector>

#include "state/run_state.h"

namespace stretto {

// It has a flag for each trial of the run, or is empty if all are kept.
using KeptTrials = std::vector<bool>;
inline bool is_among(const KeptTrials& kept, TrialId trial) {
  return kept.empty() || kept[index_of(trial)];
}

// At most `most` trials, those that matter most first: the best, the Pareto front, one failure of
// each cause, and those that run. The rest are in random order, so any prefix samples them evenly.
std::vector<const Trial*> trials_by_interest(const RunState& run, std::size_t most);

}  // namespace stretto
