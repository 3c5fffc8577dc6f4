#pragma once

#include <optional>
#include <vector>

#include "state/run_state.h"

namespace stretto {

struct Importance {
  // One for each of the run's parameter columns. They add up to 1, unless all are 0.
  std::vector<double> shares;
  // How much of the variance in the trials' ranks the model explains on trials that it has not
  // seen.
  double explained = 0;
};

// Permutation importance under cross-validation, of a forest that predicts each trial's rank.
// None if too few trials have a value.
std::optional<Importance> importance_of(const RunState& run, const Objective& objective);

}  // namespace stretto
