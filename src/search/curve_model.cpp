#include "search/curve_model.h"

#include <algorithm>

#include "search/simd.h"

namespace stretto {
namespace {

// Scores are expected to rise by this much from the first stage to the last.
constexpr double kUsualRise = 1.5;
// The prior's centre: a length for a space of one axis, and the variances in their order.
constexpr double kUsualLength = 0.32;
constexpr std::array kUsualVariances = {0.4, 0.9, 0.3, 0.9, 0.1, 0.075, 0.05, 0.025, 0.01};
// Its deviations, in the logarithms.
constexpr double kLengthDeviation = 0.8;
constexpr double kVarianceDeviation = 1.5;
constexpr double kLeastNoise = 0.002;
constexpr double kStepSize = 0.12;

// How alike the values of each part are at two stages.
std::array<double, 4> parts_at(double stage, double other) {
  return {1, std::min(stage, other), (1 - stage) * (1 - other), stage * other};
}

// Matern's function for 3/2.
double likeness_at(double distance) { return (1 + distance) * std::exp(-distance); }

std::vector<double> losses_in(const std::vector<Curve>& curves, const TimeSpan& span) {
  std::vector<double> losses;
  for (const Curve& curve : curves) {
    for (const Curve::Reading& reading : curve.readings) {
      if (reading.time >= span.first) losses.push_back(reading.loss);
    }
  }
  return losses;
}

}  // namespace

double TimeSpan::stage_of(double time) const {
  return time >= last ? 1 : std::max(std::log(time / first), 0.0) / std::log(last / first);
}

CurveModel::CurveModel(std::vector<Axis> axes, std::vector<Curve> curves, TimeSpan span,
                       Parameters earlier)
    : axes_(std::move(axes)),
      curves_(std::move(curves)),
      span_(span),
      scale_(losses_in(curves_, span)),
      parameters_(std::move(earlier)) {
  for (std::size_t at = 0; at < curves_.size(); ++at) {
    positions_[curves_[at].trial] = at;
    for (const auto& [time, loss] : curves_[at].readings) {
      if (time < span_.first) continue;
      rows_.push_back({at, span_.stage_of(time)});
      scores_.push_back(scale_.score_of(loss) - (kUsualRise * rows_.back().stage));
    }
  }
  const bool is_first = parameters_.logs.empty();
  if (is_first) {
    const std::vector<double> zeros(axes_.size() + kVariances);
    parameters_ = {prior(), zeros, zeros};
  }
  // A restored run has many readings at its first fit, and must catch up.
  const std::size_t steps = is_first ? 1 + (rows_.size() / 10) : (rows_.size() < 100 ? 4 : 1);
  for (std::size_t step = 0; step < steps; ++step) {
    factorise_covariance();
    climb();
  }
}

std::vector<double> CurveModel::prior() const {
  static_assert(kUsualVariances.size() == kVariances);
  const double length = kUsualLength * std::sqrt(static_cast<double>(axes_.size()));
  std::vector<double> logs(axes_.size(), std::log(length));
  for (const double variance : kUsualVariances) logs.push_back(std::log(variance));
  return logs;
}

double CurveModel::covariance(double likeness, bool is_same_trial, double stage,
                              double other) const {
  const auto parts = parts_at(stage, other);
  double sum = parts[0] + (0.3 * parts[1]) + parts[3];
  for (std::size_t part = 0; part < kParts; ++part)
    sum += parts[part] *
           ((likeness * variances_[part]) + (is_same_trial ? variances_[kParts + part] : 0));
  return sum;
}

// A parameter that only one of the two has is half a category away.
double CurveModel::squared_gap(const Point& one, const Point& other, std::size_t axis) const {
  const double gap = one[axis] - other[axis];
  if (!is_active(gap)) return is_active(one[axis]) || is_active(other[axis]) ? 0.25 : 0;
  return axes_[axis].ordered || gap == 0 ? gap * gap : 1;
}

double CurveModel::distance(const Point& one, const Point& other) const {
  double sum = 0;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis)
    sum += relevances_[axis] * squared_gap(one, other, axis);
  return std::sqrt(sum);
}

void CurveModel::factorise_covariance() {
  const std::size_t width = axes_.size();
  relevances_.resize(width);
  for (std::size_t axis = 0; axis < width; ++axis)
    relevances_[axis] = 3 * std::exp(-2 * parameters_.logs[axis]);
  for (std::size_t at = 0; at < kVariances; ++at)
    variances_[at] = std::exp(parameters_.logs[width + at]);

  // The lower triangle has the distances, and the upper one the likenesses.
  distances_ = SquareMatrix(curves_.size());
  for (std::size_t one = 0; one < curves_.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      distances_.row(one)[other] = distance(curves_[one].point, curves_[other].point);
      distances_.row(other)[one] = likeness_at(distances_.row(one)[other]);
    }
  }
  factor_ = SquareMatrix(rows_.size(), variances_.back() + kLeastNoise);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    for (std::size_t column = 0; column <= row; ++column) {
      const auto [one, other] = std::pair(rows_[row], rows_[column]);
      const bool is_same = one.curve == other.curve;
      factor_.row(row)[column] += covariance(is_same ? 1 : distances_.row(other.curve)[one.curve],
                                             is_same, one.stage, other.stage);
    }
  }
  // The noise keeps it positive definite.
  factorise(factor_);
  whitened_scores_ = scores_;
  simd::solve_lower(factor_.entries(), rows_.size(), whitened_scores_);
}

// One step of Adam up the parameters' posterior density. The next factorisation uses it.
void CurveModel::climb() {
  const std::size_t size = rows_.size();
  const std::size_t width = axes_.size();
  std::vector<double> weights = whitened_scores_;
  simd::solve_lower_transposed(factor_.entries(), size, weights);
  const SquareMatrix inverse = inverse_from(factor_);

  std::vector<double> slopes(width + kVariances);
  SquareMatrix by_likeness(curves_.size());
  for (std::size_t row = 0; row < size; ++row) {
    for (std::size_t column = 0; column <= row; ++column) {
      const double pull =
          ((weights[row] * weights[column]) - inverse.row(row)[column]) * (row == column ? 0.5 : 1);
      const auto [one, other] = std::pair(rows_[row], rows_[column]);
      const bool is_same = one.curve == other.curve;
      const double likeness = is_same ? 1 : distances_.row(other.curve)[one.curve];
      const auto parts = parts_at(one.stage, other.stage);
      for (std::size_t part = 0; part < kParts; ++part) {
        slopes[width + part] += pull * parts[part] * variances_[part] * likeness;
        by_likeness.row(one.curve)[other.curve] += pull * parts[part] * variances_[part];
        if (is_same)
          slopes[width + kParts + part] += pull * parts[part] * variances_[kParts + part];
      }
      if (row == column) slopes.back() += pull * variances_.back();
    }
  }
  for (std::size_t one = 0; one < curves_.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      const double fall = distances_.row(other)[one] / (1 + distances_.row(one)[other]);
      for (std::size_t axis = 0; axis < width; ++axis) {
        slopes[axis] += by_likeness.row(one)[other] * fall * relevances_[axis] *
                        squared_gap(curves_[one].point, curves_[other].point, axis);
      }
    }
  }

  const std::vector<double> usual = prior();
  const double start_up = 1 - std::pow(0.9, ++parameters_.steps);
  for (std::size_t at = 0; at < slopes.size(); ++at) {
    const double deviation = at < width ? kLengthDeviation : kVarianceDeviation;
    const double slope =
        slopes[at] - ((parameters_.logs[at] - usual[at]) / (deviation * deviation));
    double& mean = parameters_.mean_slopes[at];
    double& square = parameters_.mean_squares[at];
    mean = std::lerp(mean, slope, 0.4);
    square = std::lerp(square, slope * slope, 0.1);
    parameters_.logs[at] += kStepSize * mean / (std::sqrt(square / start_up) + 1e-6);
  }
}

// The covariances of a trial's score with the fitted ones, in terms of independent variables.
std::vector<double> CurveModel::whitened(const std::vector<double>& likeness, std::size_t own,
                                         double stage) const {
  std::vector<double> covariances(rows_.size());
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const Row& other = rows_[row];
    covariances[row] = covariance(likeness[other.curve], other.curve == own, stage, other.stage);
  }
  simd::solve_lower(factor_.entries(), rows_.size(), covariances);
  return covariances;
}

CurveModel::Belief CurveModel::forecast(const Curve& curve, double time) const {
  const auto found = curve.readings.empty() ? positions_.end() : positions_.find(curve.trial);
  const std::size_t own = found == positions_.end() ? SIZE_MAX : found->second;
  std::vector<double> likeness(curves_.size());
  for (std::size_t at = 0; at < curves_.size(); ++at)
    likeness[at] = likeness_at(distance(curve.point, curves_[at].point));

  // Given the fit, its newer readings and the wanted score are jointly normal.
  std::vector<double> stages;
  std::vector<double> surprises;
  for (std::size_t at = own == SIZE_MAX ? 0 : curves_[own].readings.size();
       at < curve.readings.size(); ++at) {
    if (curve.readings[at].time < span_.first) continue;
    stages.push_back(span_.stage_of(curve.readings[at].time));
    surprises.push_back(scale_.score_of(curve.readings[at].loss));
  }
  const std::size_t newer = stages.size();
  stages.push_back(span_.stage_of(time));
  surprises.push_back(0);
  SquareMatrix joint(newer + 1, variances_.back() + kLeastNoise);
  std::vector<std::vector<double>> links;
  for (std::size_t row = 0; row <= newer; ++row) {
    links.push_back(whitened(likeness, own, stages[row]));
    surprises[row] -= (kUsualRise * stages[row]) + simd::dot(links[row], whitened_scores_);
    for (std::size_t column = 0; column <= row; ++column) {
      joint.row(row)[column] +=
          covariance(1, true, stages[row], stages[column]) - simd::dot(links[row], links[column]);
    }
  }
  factorise(joint);
  // The last entry was less the mean, and becomes less the conditional mean over the deviation.
  simd::solve_lower(joint.entries(), newer + 1, surprises);
  const double deviation = joint.row(newer)[newer];
  return {-surprises.back() * deviation, deviation};
}

double CurveModel::seconds_for(const Point& point) const {
  double sum = 0;
  double weights = 0;
  for (const Curve& curve : curves_) {
    if (curve.seconds <= 0) continue;
    const double weight = std::pow(likeness_at(distance(point, curve.point)), 4) + 1e-9;
    sum += weight * std::log(curve.seconds);
    weights += weight;
  }
  return weights > 0 ? std::exp(sum / weights) : 0;
}

double CurveModel::doubt() const {
  const auto between_trials = [&](double stage, double other) {
    return covariance(1, true, stage, other) - covariance(0, false, stage, other);
  };
  const double shared = between_trials(0, 1);
  return 1 -
         (shared * shared / ((between_trials(0, 0) + variances_.back()) * between_trials(1, 1)));
}

}  // namespace stretto
