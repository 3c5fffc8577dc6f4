#include "search/loss_scale.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "space/gaussian.h"

namespace stretto {
namespace {

// `from` is sorted by `order`. Beyond its ends, the result stays at those of `to`.
double interpolate(double x, const std::vector<double>& from, const std::vector<double>& to,
                   auto order) {
  const auto next =
      static_cast<std::size_t>(std::ranges::lower_bound(from, x, order) - from.begin());
  if (next == 0 || next == from.size()) return next == 0 ? to.front() : to.back();
  return std::lerp(to[next - 1], to[next], (x - from[next - 1]) / (from[next] - from[next - 1]));
}

}  // namespace

LossScale::LossScale(std::vector<double> losses) {
  std::ranges::sort(losses);
  const auto count = static_cast<double>(losses.size());
  for (auto first = losses.begin(); first != losses.end();) {
    const auto end = std::upper_bound(first, losses.end(), *first);
    const auto middle = static_cast<double>((first - losses.begin()) + (end - losses.begin())) / 2;
    worst_score_ = -normal_quantile(middle / count);
    if (std::isfinite(*first)) {
      losses_.push_back(*first);
      scores_.push_back(worst_score_);
    }
    first = end;
  }
  if (losses_.size() < 2) return;
  flatten_plateaus();
  // A new record must count for more than the old, so the slope of the best few goes on for a
  // while.
  const std::size_t other = std::min<std::size_t>(4, losses_.size() - 1);
  losses_.insert(losses_.begin(), (2 * losses_[0]) - losses_[other]);
  scores_.insert(scores_.begin(), scores_[0] + 0.5);
}

// Ranks would spread a crowd of trials that have learned nothing yet over most of the scale. So the
// gap between two scores is bounded by how much further from the best the one loss is.
void LossScale::flatten_plateaus() {
  constexpr double kMostSlope = 4;
  const double origin = (2 * losses_[0]) - losses_[std::min<std::size_t>(4, losses_.size() - 1)];
  double raised = 0;
  for (std::size_t at = 1; at < losses_.size(); ++at) {
    const double most = kMostSlope * std::log((losses_[at] - origin) / (losses_[at - 1] - origin));
    const double score = std::max(scores_[at] + raised, scores_[at - 1] - most);
    raised = score - std::exchange(scores_[at], score);
  }
  worst_score_ += raised;
}

double LossScale::score_of(double loss) const {
  if (losses_.empty() || loss == HUGE_VAL) return worst_score_;
  return interpolate(loss, losses_, scores_, std::less());
}

double LossScale::loss_of(double score) const {
  return losses_.empty() ? HUGE_VAL : interpolate(score, scores_, losses_, std::greater());
}

}  // namespace stretto
