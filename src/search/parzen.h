#pragma once

#include <vector>

#include "space/encoding.h"

namespace stretto {

// A mixture over the unit cube, of one kernel for each point and one that is flat. A kernel is a
// product over the axes: a truncated normal on those that are ordered, a peak on one category on
// the others, and flat where its point is inactive.
class Parzen {
 public:
  // A weight of 1 is that of the flat kernel. No bandwidth is below `least_bandwidth`.
  Parzen(const std::vector<Axis>& axes, const std::vector<const Point*>& points,
         std::vector<double> weights, double least_bandwidth);

  // From kernels made `widening` times as wide. Inactive where any value is as likely as another.
  Point draw(Random& random, double widening) const;
  // Over the point's active axes.
  double log_density(const Point& point) const;

 private:
  struct Marginal {
    Axis axis;
    std::vector<double> centres;
    // A deviation, or the chance of drawing the category afresh.
    double bandwidth = 0;
  };

  std::vector<Marginal> marginals_;
  std::vector<double> weights_;
  double total_weight_ = 1;
  // The weights, made up for what of each kernel lies outside the cube.
  std::vector<double> heights_;
};

}  // namespace stretto
