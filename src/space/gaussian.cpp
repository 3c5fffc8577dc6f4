#include "space/gaussian.h"

#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>

namespace stretto {

double normal_density(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double normal_quantile(double probability) {
  namespace policies = boost::math::policies;
  // Long doubles are slow, and differ between processors.
  const policies::policy<policies::promote_double<false>> in_doubles;
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, in_doubles);
}

}  // namespace stretto
