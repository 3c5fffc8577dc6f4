// The Pareto front of a run that has several objectives.
#pragma once

#include <string>
#include <vector>

#include "state/run_state.h"

namespace stretto {

// The searcher's, which may be several; else the run's, if it has one.
std::vector<Objective> objectives_of(const RunState& run);

// The trials that no other beats, in the order of the first objective. Each is judged by its last
// report. Those that have failed or miss a constraint are left out, and pruned ones count only if
// there are no others.
std::vector<const Trial*> front_of(const RunState& run, const std::vector<Objective>& objectives);
// Empty unless the run has several objectives.
std::vector<const Trial*> front_of(const RunState& run);

// "loss (min), accuracy (max)".
std::string objectives_text(const std::vector<Objective>& objectives);

// At most `most` elements at even steps, with the first and the last among them.
template <typename Element>
std::vector<Element> evenly_spread(const std::vector<Element>& all, std::size_t most) {
  if (all.size() <= most) return all;
  std::vector<Element> some;
  some.reserve(most);
  for (std::size_t at = 0; at < most; ++at)
    some.push_back(all[at == 0 ? 0 : at * (all.size() - 1) / (most - 1)]);
  return some;
}

}  // namespace stretto
