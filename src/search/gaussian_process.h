#pragma once

#include <vector>

#include "search/linear_algebra.h"
#include "space/encoding.h"

namespace stretto {

// The logarithms of a Matern 5/2 kernel's parameters: a length scale for each axis, then the
// variance of the signal, then that of the noise.
using KernelParameters = std::vector<double>;

// A Gaussian process with mean 0 over the unit cube. Different categories are 1 apart, and an
// inactive coordinate counts as the middle of its axis, or as a category of its own.
class GaussianProcess {
 public:
  struct Prediction {
    double mean = 0;
    double deviation = 0;
  };
  // The derivatives of a prediction by each coordinate.
  struct Slopes {
    std::vector<double> mean;
    std::vector<double> deviation;
  };

  GaussianProcess(const std::vector<Axis>& axes, const std::vector<const Point*>& points);

  // The likeliest parameters before there are data, for targets with a variance of 1.
  static KernelParameters usual_parameters(std::size_t width);
  // Climbs from `start` toward the likeliest parameters given the targets.
  KernelParameters fit(const std::vector<double>& targets, KernelParameters start,
                       int most_evaluations);
  // Less the logarithm of the parameters' posterior density, and its gradient.
  double misfit(const KernelParameters& parameters, const std::vector<double>& targets,
                std::vector<double>& gradient);

  void set_parameters(const KernelParameters& parameters);
  // These need the parameters set. The first leaves out what does not depend on the targets.
  double log_likelihood(std::vector<double> targets) const;
  // The targets are those of the first points. The others are pending: each is taken to come out
  // as predicted, but not below `floor`.
  void set_targets(std::vector<double> targets, double floor);

  // Predicts the function without its noise.
  Prediction predict(const Point& point, Slopes* slopes = nullptr) const;

 private:
  double coordinate(const Point& point, std::size_t axis) const;
  void add_gaps(std::span<double> sums, std::size_t axis, double x, double weight) const;
  bool factorise_kernel(double noise);

  const std::vector<Axis>& axes_;
  std::size_t size_;
  std::vector<std::vector<double>> columns_;
  // Each axis has 1 / length^2.
  std::vector<double> relevances_;
  double signal_ = 1;
  double noise_ = 0;
  SquareMatrix factor_;
  // These are the derivatives of each pair's correlation by their squared distance.
  SquareMatrix pair_slopes_;
  // The inverse of the covariance, times the targets.
  std::vector<double> weights_;
};

// The logarithm of E[max(best - y, 0)], which stays accurate where that is far too small for a
// double (Ament et al., 2023), and its derivatives.
struct LogImprovement {
  double value = 0;
  double by_mean = 0;
  double by_deviation = 0;
};
LogImprovement log_expected_improvement(GaussianProcess::Prediction prediction, double best);

}  // namespace stretto
