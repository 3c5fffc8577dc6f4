// Which parameters account for the order of a run's trials.
#pragma once

#include <vector>

#include "state/run_state.h"

namespace stretto {

// How much worse trials rank as one parameter leaves its value in the best trial.
struct Effect {
  double size = 0;
  // The size over its standard error.
  double errors = 0;
};

// One for each of the run's parameters; `ranked` has the best trial first. They are fitted
// together, since a searcher moves all parameters at once, also those that do not matter.
std::vector<Effect> effects_of(const RunState& run, const std::vector<const Trial*>& ranked);

}  // namespace stretto
