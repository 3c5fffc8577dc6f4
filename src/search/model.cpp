#include "search/model.h"

#include <algorithm>

#include "core/error.h"

namespace stretto {

AlgorithmOption initial_trials_option(Value fallback) {
  return {"initial_trials", std::move(fallback), "How many trials are spread out before it learns"};
}

std::size_t count_option(const Spec& spec, std::string_view key, std::size_t fallback) {
  const double count = spec.number(key, static_cast<double>(fallback));
  require(count >= 1 && count <= 1e9 && count == std::floor(count),
          "{} must be a whole number from 1 up, not {:g}.", key, count);
  return static_cast<std::size_t>(count);
}

double share_option(const Spec& spec, std::string_view key) {
  const double share = spec.real(key);
  require(share > 0 && share < 1, "{} must lie between 0 and 1, not {:g}.", key, share);
  return share;
}

Point perturb(const Encoding& encoding, Point centre, double spread, Random& random) {
  const std::size_t width = encoding.width();
  const std::size_t surely_moved = random.below(width);
  const double chance = std::min(0.5, 5 / static_cast<double>(width));
  for (std::size_t index = 0; index < width; ++index) {
    const Axis& axis = encoding.axes()[index];
    if (index != surely_moved && !random.chance(axis.ordered ? chance : chance * spread)) continue;
    const double cell = axis.levels == 0 || index != surely_moved ? 0 : 1 / axis.levels;
    centre[index] =
        axis.ordered ? centre[index] + (std::max(spread, cell) * random.normal()) : kInactive;
  }
  return encoding.snap(centre, random);
}

std::vector<Point> best_first(Candidates candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidates::value_type::first);
  std::vector<Point> points;
  points.reserve(candidates.size());
  for (auto& [score, point] : candidates) points.push_back(std::move(point));
  return points;
}

}  // namespace stretto
