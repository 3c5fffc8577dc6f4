#include "search/forest.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <tuple>

namespace stretto {
namespace {

constexpr std::size_t kTrees = 12;
constexpr std::size_t kLeafRows = 2;
constexpr int kDrawsPerSplit = 5;

float placed(double coordinate) {
  return is_active(coordinate) ? static_cast<float>(coordinate) : -1;
}

}  // namespace

class Forest::Grower {
 public:
  Grower(const std::vector<Axis>& axes, const std::vector<const Point*>& points,
         std::span<const double> targets, std::vector<Node>& nodes, Random& random)
      : axes_(axes), targets_(targets.begin(), targets.end()), nodes_(nodes), random_(random) {
    columns_.resize(axes.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      for (const Point* point : points) columns_[axis].push_back(placed((*point)[axis]));
    }
  }

  void grow(std::size_t node, std::span<std::uint32_t> rows) {
    float sum = 0;
    for (const std::uint32_t row : rows) sum += targets_[row];
    nodes_[node].value = sum / static_cast<float>(rows.size());
    const auto differs = [&](std::uint32_t row) { return targets_[row] != targets_[rows[0]]; };
    if (rows.size() <= kLeafRows || std::ranges::none_of(rows, differs)) return;
    const std::optional<Split> split = choose_split(rows, sum);
    if (!split) return;

    const auto held = std::ranges::partition(
        rows, [&](std::uint32_t row) { return split->holds(columns_[split->axis][row]) == 0; });
    const auto children = static_cast<std::uint32_t>(nodes_.size());
    nodes_[node].split = *split;
    nodes_[node].children = children;
    nodes_.resize(children + 2);
    grow(children, rows.first(rows.size() - held.size()));
    grow(children + 1, rows.last(held.size()));
  }

 private:
  // A cut between two of the rows, or the category of one.
  Split draw_split(std::span<const std::uint32_t> rows) {
    // Random::below divides, which would take a fifth of the time.
    const auto below = [&](std::size_t count) { return ((random_.bits() >> 32U) * count) >> 32U; };
    const auto axis = static_cast<std::uint32_t>(below(axes_.size()));
    const float one = columns_[axis][rows[below(rows.size())]];
    if (!axes_[axis].ordered) return {axis, one, one};
    const float other = columns_[axis][rows[below(rows.size())]];
    return {axis, -1, one + ((other - one) * static_cast<float>(random_.uniform()))};
  }

  std::optional<Split> choose_split(std::span<const std::uint32_t> rows, float sum) {
    std::optional<Split> best;
    float best_gain = -1;
    for (int draw = 0; draw < kDrawsPerSplit; ++draw) {
      const Split split = draw_split(rows);
      const std::vector<float>& column = columns_[split.axis];
      std::uint32_t inside = 0;
      float held = 0;
      for (const std::uint32_t row : rows) {
        const std::uint32_t holds = split.holds(column[row]);
        inside += holds;
        held += static_cast<float>(holds) * targets_[row];
      }
      const auto count = static_cast<float>(inside);
      const float others = static_cast<float>(rows.size()) - count;
      if (count == 0 || others == 0) continue;
      const float gain = (held * held / count) + ((sum - held) * (sum - held) / others);
      if (gain > best_gain) std::tie(best, best_gain) = std::pair(split, gain);
    }
    return best;
  }

  const std::vector<Axis>& axes_;
  std::vector<std::vector<float>> columns_;
  std::vector<float> targets_;
  std::vector<Node>& nodes_;
  Random& random_;
};

Forest::Forest(const std::vector<Axis>& axes, const std::vector<const Point*>& points,
               std::span<const double> targets, Random& random) {
  Grower grower(axes, points, targets, nodes_, random);
  std::vector<std::uint32_t> rows(points.size());
  std::iota(rows.begin(), rows.end(), 0);
  while (roots_.size() < kTrees) {
    roots_.push_back(static_cast<std::uint32_t>(nodes_.size()));
    nodes_.emplace_back();
    grower.grow(roots_.back(), rows);
  }
}

Forest::Prediction Forest::predict(const Point& point) const {
  double sum = 0;
  double squares = 0;
  for (const std::uint32_t root : roots_) {
    const Node* node = &nodes_[root];
    while (node->children != 0)
      node = &nodes_[node->children + node->split.holds(placed(point[node->split.axis]))];
    sum += node->value;
    squares += node->value * node->value;
  }
  const auto count = static_cast<double>(roots_.size());
  const double mean = sum / count;
  return {mean, std::sqrt(std::max(0., (squares / count) - (mean * mean)))};
}

}  // namespace stretto
