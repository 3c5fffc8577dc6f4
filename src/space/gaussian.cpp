#include "space/gaussian.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stretto {

double normal_density(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double normal_quantile(double probability) {
  const double tail = std::min(probability, 1 - probability);
  // Tukey's lambda distribution is close, and Halley's method triples the digits at each step.
  double z = 4.91 * (std::pow(tail, 0.14) - std::pow(1 - tail, 0.14));
  for (int steps = tail < 1e-3 ? 6 : 2; steps > 0; --steps) {
    const double newton = (normal_cdf(z) - tail) / normal_density(z);
    z -= newton / (1 + (z * newton / 2));
  }
  return probability < 0.5 ? z : -z;
}

}  // namespace stretto
