#pragma once

#include <functional>
#include <vector>

namespace stretto {

// Gives the value at `x`, and writes the gradient there.
using Smooth = std::function<double(const std::vector<double>& x, std::vector<double>& gradient)>;

struct Box {
  std::vector<double> lower;
  std::vector<double> upper;
};

// Descends from `x` by projected L-BFGS, to a local minimum or for `most_evaluations`. The first
// step is `first_step` long.
std::vector<double> minimise(const Smooth& function, std::vector<double> x, const Box& box,
                             double first_step, int most_evaluations);

}  // namespace stretto
