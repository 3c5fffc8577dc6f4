#pragma once

#include <cstddef>
#include <vector>

namespace stretto {

// One trial's values of several objectives. Less is better, and none is NaN.
using Losses = std::vector<double>;

// The indices of those that no other beats in one objective and equals in the rest, in the order of
// their first objective.
std::vector<std::size_t> pareto_front(const std::vector<Losses>& trials);

// Indices from best to worst: front by front, and within a front those first that have the most
// room around them (Deb et al., NSGA-II).
std::vector<std::size_t> pareto_order(const std::vector<Losses>& trials);

}  // namespace stretto
