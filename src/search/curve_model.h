#pragma once

#include <array>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "core/ids.h"
#include "search/linear_algebra.h"
#include "search/loss_scale.h"
#include "space/encoding.h"

namespace stretto {

// A trial's config, and the best loss that it had reached at a few times.
struct Curve {
  struct Reading {
    // It is infinite for a trial's final value.
    double time = 0;
    double loss = 0;

    bool operator==(const Reading& other) const = default;
  };

  TrialId trial{};
  Point point;
  std::vector<Reading> readings;
  // What each unit of its time takes; 0 if that is not known.
  double seconds = 0;
};

// The times between which curves are modelled. Readings before `first` are left out.
struct TimeSpan {
  double first = 1;
  double last = 2;

  // From 0 to 1, by the logarithm.
  double stage_of(double time) const;
};

// Forecasts how far trials will get, from their configs and their curves so far. It is a Gaussian
// process over the config and the stage, after Swersky et al. (2014), on scores by rank. A score is
// the sum of three curves: one that all trials share, one that near configs share, and the trial's
// own. Each has a part that lasts, one that wanders, and parts that show only early or only late.
// Their sizes are fitted, which is how a run learns what an early value says about the final one.
class CurveModel {
 public:
  // What one fit hands to the next, which then needs only a step or two.
  struct Parameters {
    // The logarithms of a length for each axis, and then of the variances.
    std::vector<double> logs;
    std::vector<double> mean_slopes;
    std::vector<double> mean_squares;
    int steps = 0;
  };
  // Of a score.
  struct Belief {
    double mean = 0;
    double deviation = 1;
  };

  // Its cost grows with the cube of the readings. `earlier` may be empty.
  CurveModel(std::vector<Axis> axes, std::vector<Curve> curves, TimeSpan span, Parameters earlier);

  // Of the best value that the trial will have reached by then. It uses the curve's readings, and
  // those of the fit. For a config that has not run, the curve has none.
  Belief forecast(const Curve& curve, double time) const;
  // What a unit of time would take with that config.
  double seconds_for(const Point& point) const;
  // How much of the spread between trials' final scores their first readings leave unexplained.
  double doubt() const;

  const LossScale& scale() const { return scale_; }
  const TimeSpan& span() const { return span_; }
  const Parameters& parameters() const { return parameters_; }

 private:
  // Lasting, wandering, early and late; first for near configs, then for a trial's own. Then noise.
  static constexpr std::size_t kParts = 4;
  static constexpr std::size_t kVariances = (2 * kParts) + 1;
  struct Row {
    std::size_t curve = 0;
    double stage = 0;
  };

  std::vector<double> prior() const;
  double covariance(double likeness, bool is_same_trial, double stage, double other) const;
  double squared_gap(const Point& one, const Point& other, std::size_t axis) const;
  double distance(const Point& one, const Point& other) const;
  void factorise_covariance();
  void climb();
  std::vector<double> whitened(const std::vector<double>& likeness, std::size_t own,
                               double stage) const;

  std::vector<Axis> axes_;
  std::vector<Curve> curves_;
  TimeSpan span_;
  LossScale scale_;
  Parameters parameters_;
  std::unordered_map<TrialId, std::size_t> positions_;
  std::vector<Row> rows_;
  std::vector<double> scores_;
  // These follow from the parameters.
  std::vector<double> relevances_;
  std::array<double, kVariances> variances_{};
  SquareMatrix distances_;
  SquareMatrix factor_;
  std::vector<double> whitened_scores_;
};

}  // namespace stretto
