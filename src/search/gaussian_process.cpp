#include "search/gaussian_process.h"

#include <algorithm>

#include "search/minimise.h"
#include "search/simd.h"
#include "space/gaussian.h"

namespace stretto {
namespace {

// A normal prior on the logarithm of a parameter, and that logarithm's bounds.
struct Prior {
  double mean;
  double deviation;
  double lower;
  double upper;
};

Prior prior_of(std::size_t parameter, std::size_t width) {
  // Distances grow with the root of the dimension, and so must lengths (Hvarfner et al., 2024).
  const double length = std::log(0.25 * std::sqrt(static_cast<double>(width)));
  if (parameter < width) return {length, 1, -5, 4};
  return parameter == width ? Prior{0, 1.5, -4, 7} : Prior{-7, 3, -16, 1};
}

}  // namespace

GaussianProcess::GaussianProcess(const std::vector<Axis>& axes,
                                 const std::vector<const Point*>& points)
    : axes_(axes),
      size_(points.size()),
      columns_(axes.size()),
      relevances_(axes.size()),
      factor_(size_),
      pair_slopes_(size_) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    for (const Point* point : points) columns_[axis].push_back(coordinate(*point, axis));
  }
}

double GaussianProcess::coordinate(const Point& point, std::size_t axis) const {
  if (is_active(point[axis])) return point[axis];
  return axes_[axis].ordered ? 0.5 : -1;
}

void GaussianProcess::add_gaps(std::span<double> sums, std::size_t axis, double x,
                               double weight) const {
  (axes_[axis].ordered ? simd::add_squared_gaps : simd::add_mismatches)(sums, columns_[axis], x,
                                                                        weight, 0);
}

KernelParameters GaussianProcess::usual_parameters(std::size_t width) {
  KernelParameters parameters;
  while (parameters.size() < width + 2)
    parameters.push_back(prior_of(parameters.size(), width).mean);
  return parameters;
}

KernelParameters GaussianProcess::fit(const std::vector<double>& targets, KernelParameters start,
                                      int most_evaluations) {
  Box box;
  for (std::size_t parameter = 0; parameter < start.size(); ++parameter) {
    box.lower.push_back(prior_of(parameter, axes_.size()).lower);
    box.upper.push_back(prior_of(parameter, axes_.size()).upper);
  }
  return minimise([&](const auto& at, auto& gradient) { return misfit(at, targets, gradient); },
                  std::move(start), box, 0.5, most_evaluations);
}

double GaussianProcess::misfit(const KernelParameters& parameters,
                               const std::vector<double>& targets, std::vector<double>& gradient) {
  const std::size_t width = axes_.size();
  set_parameters(parameters);
  set_targets(targets, 0);
  const double energy = simd::dot(targets, weights_);
  double value = energy / 2;

  // The derivative by any parameter is half the sum of (inverse - weights weights') * dK.
  SquareMatrix inverse = inverse_from(factor_);
  std::ranges::fill(gradient, 0);
  std::vector<double> gaps;
  for (std::size_t row = 0; row < size_; ++row) {
    value += std::log(factor_.row(row)[row]);
    const std::span<double> shares = inverse.row(row).first(row + 1);
    simd::add_scaled(shares, weights_, -weights_[row]);
    gradient[width + 1] += shares[row] * noise_ / 2;
    for (std::size_t other = 0; other < row; ++other) shares[other] *= pair_slopes_.row(row)[other];
    for (std::size_t axis = 0; axis < width; ++axis) {
      gaps.assign(row, 0);
      add_gaps(gaps, axis, columns_[axis][row], -2 * signal_ * relevances_[axis]);
      gradient[axis] += simd::dot(gaps, shares);
    }
  }
  // Signal and noise together scale the whole covariance.
  gradient[width] = ((static_cast<double>(size_) - energy) / 2) - gradient[width + 1];

  for (std::size_t parameter = 0; parameter < parameters.size(); ++parameter) {
    const Prior prior = prior_of(parameter, width);
    const double z = (parameters[parameter] - prior.mean) / prior.deviation;
    value += z * z / 2;
    gradient[parameter] += z / prior.deviation;
  }
  return value;
}

void GaussianProcess::set_parameters(const KernelParameters& parameters) {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis)
    relevances_[axis] = std::exp(-2 * parameters[axis]);
  signal_ = std::exp(parameters[axes_.size()]);
  noise_ = std::exp(parameters.back());
  // Points that all but coincide need more noise than rounding errors add up to.
  while (!factorise_kernel(noise_)) noise_ *= 10;
}

bool GaussianProcess::factorise_kernel(double noise) {
  for (std::size_t row = 0; row < size_; ++row) {
    const std::span<double> entries = factor_.row(row).first(row);
    std::ranges::fill(entries, 0);
    for (std::size_t axis = 0; axis < axes_.size(); ++axis)
      add_gaps(entries, axis, columns_[axis][row], relevances_[axis]);
    simd::matern(entries, pair_slopes_.row(row));
    for (double& entry : entries) entry *= signal_;
    factor_.row(row)[row] = signal_ + noise;
  }
  return factorise(factor_);
}

double GaussianProcess::log_likelihood(std::vector<double> targets) const {
  simd::solve_lower(factor_.entries(), size_, targets);
  // The covariance's scale is taken at its likeliest for these targets.
  return -static_cast<double>(targets.size()) / 2 * std::log(simd::dot(targets, targets));
}

void GaussianProcess::set_targets(std::vector<double> targets, double floor) {
  simd::solve_lower(factor_.entries(), size_, targets);
  for (std::size_t row = targets.size(); row < size_; ++row) {
    const double predicted = simd::dot(targets, factor_.row(row));
    targets.push_back(std::max(floor - predicted, 0.) / factor_.row(row)[row]);
  }
  simd::solve_lower_transposed(factor_.entries(), size_, targets);
  weights_ = std::move(targets);
}

GaussianProcess::Prediction GaussianProcess::predict(const Point& point, Slopes* slopes) const {
  std::vector<double> similarities(size_);
  std::vector<double> by_distance(size_);
  for (std::size_t axis = 0; axis < axes_.size(); ++axis)
    add_gaps(similarities, axis, coordinate(point, axis), relevances_[axis]);
  simd::matern(similarities, by_distance);
  const double mean = signal_ * simd::dot(similarities, weights_);
  simd::solve_lower(factor_.entries(), size_, similarities);
  const double unexplained = 1 - (signal_ * simd::dot(similarities, similarities));
  const double deviation = std::sqrt(signal_ * std::max(unexplained, 1e-14));
  if (slopes == nullptr) return {mean, deviation};

  simd::solve_lower_transposed(factor_.entries(), size_, similarities);
  *slopes = {std::vector<double>(axes_.size()), std::vector<double>(axes_.size())};
  std::vector<double> by_axis(size_);
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!axes_[axis].ordered || !is_active(point[axis])) continue;
    for (std::size_t at = 0; at < size_; ++at)
      by_axis[at] = by_distance[at] * (point[axis] - columns_[axis][at]);
    const double scale = 2 * signal_ * relevances_[axis];
    slopes->mean[axis] = scale * simd::dot(by_axis, weights_);
    slopes->deviation[axis] = -scale * signal_ * simd::dot(by_axis, similarities) / deviation;
  }
  return {mean, deviation};
}

LogImprovement log_expected_improvement(GaussianProcess::Prediction prediction, double best) {
  const double z = (best - prediction.mean) / prediction.deviation;
  // The improvement is deviation * h(z), where h = density + z * cdf, and h' = cdf.
  double log_h = 0;
  double slope = 0;
  if (z > -20) {
    const double h = normal_density(z) + (z * normal_cdf(z));
    log_h = std::log(h);
    slope = normal_cdf(z) / h;
  } else {
    // Its two terms cancel here, and leave density / (z^2 + 3) to five digits.
    log_h = (-z * z / 2) - std::log((z * z + 3) / normal_density(0));
    slope = -z - (2 * z / (z * z + 3));
  }
  return {std::log(prediction.deviation) + log_h, -slope / prediction.deviation,
          (1 - (slope * z)) / prediction.deviation};
}

}  // namespace stretto
