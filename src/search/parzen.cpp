#include "search/parzen.h"

#include <algorithm>
#include <numeric>

#include "search/simd.h"
#include "space/gaussian.h"

namespace stretto {
namespace {

// Scott's rule.
double bandwidth_of(const Axis& axis, const std::vector<double>& centres, std::size_t width) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const double centre : centres) {
    if (!is_active(centre)) continue;
    count += 1;
    sum += centre;
    squares += centre * centre;
  }
  if (!axis.ordered) return axis.levels / (count + axis.levels);
  if (count < 2) return 0.25;
  const double deviation = std::sqrt(std::max(squares - (sum * sum / count), 0.) / count);
  const double half_cell = axis.levels == 0 ? 0 : 0.4 / axis.levels;
  return std::max(deviation * std::pow(count, -1 / (static_cast<double>(width) + 4)), half_cell);
}

}  // namespace

Parzen::Parzen(const std::vector<Axis>& axes, const std::vector<const Point*>& points,
               std::vector<double> weights, double least_bandwidth)
    : weights_(std::move(weights)),
      total_weight_(std::accumulate(weights_.begin(), weights_.end(), 1.)),
      heights_(points.size(), 1) {
  for (const Axis& axis : axes) marginals_.push_back({axis, std::vector<double>(points.size())});
  for (std::size_t at = 0; at < points.size(); ++at) {
    for (std::size_t index = 0; index < axes.size(); ++index)
      marginals_[index].centres[at] = (*points[at])[index];
  }
  for (auto& [axis, centres, bandwidth] : marginals_) {
    bandwidth = std::max(bandwidth_of(axis, centres, axes.size()), least_bandwidth);
    if (axis.ordered) simd::scale_by_mass_inside(heights_, centres, bandwidth);
  }
  for (std::size_t at = 0; at < points.size(); ++at) heights_[at] = weights_[at] / heights_[at];
}

Point Parzen::draw(Random& random, double widening) const {
  Point point(marginals_.size(), kInactive);
  std::size_t kernel = 0;
  for (double left = random.uniform(0, total_weight_); kernel < weights_.size(); ++kernel) {
    left -= weights_[kernel];
    if (left < 0) break;
  }
  if (kernel == weights_.size()) return point;
  for (std::size_t index = 0; index < point.size(); ++index) {
    const auto& [axis, centres, bandwidth] = marginals_[index];
    if (!axis.ordered) {
      if (!random.chance(bandwidth)) point[index] = centres[kernel];
      continue;
    }
    const double deviation = std::min(widening * bandwidth, 1.);
    point[index] = -1;
    while (point[index] < 0 || point[index] > 1)
      point[index] = centres[kernel] + (deviation * random.normal());
  }
  return point;
}

double Parzen::log_density(const Point& point) const {
  // How far the logarithm of each kernel lies below `peak`, which one on the point would have.
  std::vector<double> deficits(weights_.size());
  double peak = 0;
  for (std::size_t index = 0; index < point.size(); ++index) {
    if (!is_active(point[index])) continue;
    const auto& [axis, centres, bandwidth] = marginals_[index];
    const double top = std::log(axis.ordered ? normal_density(0) / bandwidth
                                             : (axis.levels * (1 - bandwidth)) + bandwidth);
    peak += top;
    if (axis.ordered) {
      simd::add_squared_gaps(deficits, centres, point[index], 0.5 / (bandwidth * bandwidth), top);
    } else {
      simd::add_mismatches(deficits, centres, point[index], top - std::log(bandwidth), top);
    }
  }
  simd::decay(deficits);
  const double mixed = simd::dot(deficits, heights_) + std::exp(-std::min(peak, 700.));
  return peak + std::log(mixed / total_weight_);
}

}  // namespace stretto
