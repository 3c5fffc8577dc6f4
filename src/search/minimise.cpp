#include "search/minimise.h"

#include <algorithm>
#include <cmath>

#include "search/simd.h"

namespace stretto {
namespace {

using Vector = std::vector<double>;
using simd::add_scaled;
using simd::dot;

constexpr std::size_t kHistoryLength = 8;
// Both functions that are minimised here are logarithms, so a gain needs no scale.
constexpr double kLeastGain = 1e-3;

struct Step {
  Vector moved;
  Vector gradient_change;
};

Vector difference(Vector left, const Vector& right) {
  add_scaled(left, right, -1);
  return left;
}

// The inverse of the Hessian that the steps imply, times the gradient.
Vector newton_step(Vector gradient, const std::vector<Step>& steps, double first_step) {
  Vector shares(steps.size());
  for (std::size_t index = steps.size(); index-- > 0;) {
    const auto& [moved, change] = steps[index];
    shares[index] = dot(moved, gradient) / dot(moved, change);
    add_scaled(gradient, change, -shares[index]);
  }
  double scale = first_step / std::sqrt(dot(gradient, gradient));
  if (!steps.empty()) {
    const auto& [moved, change] = steps.back();
    scale = dot(moved, change) / dot(change, change);
  }
  for (double& entry : gradient) entry *= scale;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const auto& [moved, change] = steps[index];
    add_scaled(gradient, moved, shares[index] - (dot(change, gradient) / dot(moved, change)));
  }
  return gradient;
}

// Clears the entries along which descent would leave the box.
Vector without_blocked(Vector entries, const Vector& x, const Vector& gradient, const Box& box) {
  for (std::size_t at = 0; at < x.size(); ++at) {
    if (gradient[at] > 0 ? x[at] <= box.lower[at] : x[at] >= box.upper[at]) entries[at] = 0;
  }
  return entries;
}

}  // namespace

Vector minimise(const Smooth& function, Vector x, const Box& box, double first_step,
                int most_evaluations) {
  Vector gradient(x.size());
  Vector next(x.size());
  Vector next_gradient(x.size());
  double value = function(x, gradient);
  std::vector<Step> steps;
  double length = 1;
  for (int evaluations = 1; evaluations < most_evaluations; ++evaluations) {
    const Vector free = without_blocked(gradient, x, gradient, box);
    if (const double norm = dot(free, free); norm < 1e-16 || !std::isfinite(norm)) break;
    const Vector step = without_blocked(newton_step(free, steps, first_step), x, gradient, box);
    for (std::size_t at = 0; at < x.size(); ++at)
      next[at] = std::clamp(x[at] - (length * step[at]), box.lower[at], box.upper[at]);
    const double gain = value - function(next, next_gradient);
    if (std::isnan(gain) || gain <= 0) {
      length /= 4;
      continue;
    }
    Step taken{difference(next, x),
               without_blocked(difference(next_gradient, gradient), x, gradient, box)};
    if (dot(taken.moved, taken.gradient_change) > 1e-14) steps.push_back(std::move(taken));
    if (steps.size() > kHistoryLength) steps.erase(steps.begin());
    x.swap(next);
    gradient.swap(next_gradient);
    value -= gain;
    if (gain < kLeastGain && length == 1) break;
    length = 1;
  }
  return x;
}

}  // namespace stretto
