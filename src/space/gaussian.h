#pragma once

// The standard normal distribution.

namespace stretto {

double normal_density(double z);
double normal_cdf(double z);
// The probability must lie strictly between 0 and 1.
double normal_quantile(double probability);

double student_quantile(double probability, double degrees_of_freedom);

}  // namespace stretto
