#include "search/boosting.h"

#include <algorithm>

#include "search/simd.h"

namespace stretto {
namespace {

constexpr std::size_t kBins = BinnedPoints::kBins;
constexpr int kBoostingRounds = 32;
constexpr double kLearningRate = 0.25;

// The gradient of the pinball loss has two values, so a group is summed up by two counts.
struct Tally {
  float count = 0;
  float above = 0;

  void add(const Tally& other, float times = 1) {
    count += times * other.count;
    above += times * other.above;
  }
  // The sum of squares that the group's mean explains.
  float explained() const { return above * above / std::max(count, 1.F); }
};

// For each bin, what the sums of squares would be with it set apart; if `ordered`, together with
// the bins before it.
void add_gains(std::span<const Tally> bins, bool ordered, std::span<float> gains) {
  Tally whole;
  for (const Tally& bin : bins) whole.add(bin);
  Tally inside;
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    if (!ordered) inside = {};
    inside.add(bins[bin]);
    Tally outside = whole;
    outside.add(inside, -1);
    gains[bin] += inside.explained() + outside.explained();
  }
}

}  // namespace

double quantile_of(std::span<double> values, double share) {
  const auto count = static_cast<double>(values.size());
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(std::min(share * count, count - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

void BinnedPoints::add(const Point& point) {
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    const double bin =
        is_active(point[axis]) ? std::min(point[axis], 0.999) * (kBins - 1) : kBins - 1;
    columns_[axis].push_back(static_cast<std::uint8_t>(bin));
  }
}

BoostedQuantile::BoostedQuantile(const BinnedPoints& points, std::span<const double> targets,
                                 double quantile) {
  std::vector<double> residuals(targets.begin(), targets.end());
  base_ = quantile_of(residuals, quantile);
  for (std::size_t at = 0; at < targets.size(); ++at) residuals[at] = targets[at] - base_;
  std::vector<std::uint8_t> leaves;
  std::array<std::vector<double>, kLeaves> members;
  trees_.resize(kBoostingRounds);
  for (Tree& tree : trees_) {
    leaves.assign(targets.size(), 0);
    std::size_t leaf_count = 1;
    for (Split& split : tree.splits) {
      split = best_split(points, leaves, leaf_count, residuals);
      simd::descend(leaves, points.column(split.axis), split.first, split.last);
      leaf_count *= 2;
    }
    for (std::size_t at = 0; at < leaves.size(); ++at)
      members.at(leaves[at]).push_back(residuals[at]);
    for (std::size_t leaf = 0; leaf < kLeaves; ++leaf) {
      std::vector<double>& own = members.at(leaf);
      if (!own.empty()) tree.values.at(leaf) = kLearningRate * quantile_of(own, quantile);
      own.clear();
    }
    for (std::size_t at = 0; at < leaves.size(); ++at) residuals[at] -= tree.values.at(leaves[at]);
  }
}

BoostedQuantile::Split BoostedQuantile::best_split(const BinnedPoints& points,
                                                   std::span<const std::uint8_t> leaves,
                                                   std::size_t leaf_count,
                                                   std::span<const double> residuals) {
  std::vector<Tally> own(leaves.size());
  for (std::size_t at = 0; at < own.size(); ++at) own[at] = {1, residuals[at] > 0 ? 1.F : 0.F};
  std::vector<Tally> histogram;
  Split best;
  float best_gain = 0;
  for (std::size_t axis = 0; axis < points.axes().size(); ++axis) {
    const auto bins = points.column(axis);
    histogram.assign(leaf_count * kBins, {});
    for (std::size_t at = 0; at < own.size(); ++at)
      histogram[(leaves[at] * kBins) + bins[at]].add(own[at]);
    const bool ordered = points.axes()[axis].ordered;
    std::array<float, kBins> gains{};
    for (std::size_t leaf = 0; leaf < leaf_count; ++leaf)
      add_gains(std::span(histogram).subspan(leaf * kBins, kBins), ordered, gains);
    const auto* top = std::ranges::max_element(gains);
    if (*top <= best_gain) continue;
    best_gain = *top;
    // Empty bins tie, and the cut goes through their middle.
    const auto* beyond = std::find_if(top, gains.cend(), [&](float gain) { return gain != *top; });
    const auto bin =
        static_cast<std::uint8_t>(top - gains.data() + (ordered ? (beyond - top) / 2 : 0));
    best = {axis, ordered ? std::uint8_t{0} : bin, bin};
  }
  return best;
}

std::vector<double> BoostedQuantile::predict(const BinnedPoints& points) const {
  std::vector<double> predictions(points.size(), base_);
  std::vector<std::uint8_t> leaves;
  for (const Tree& tree : trees_) {
    leaves.assign(points.size(), 0);
    for (const Split& split : tree.splits)
      simd::descend(leaves, points.column(split.axis), split.first, split.last);
    for (std::size_t at = 0; at < leaves.size(); ++at)
      predictions[at] += tree.values.at(leaves[at] % kLeaves);
  }
  return predictions;
}

}  // namespace stretto
