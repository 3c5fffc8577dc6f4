#include "search/pareto.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace stretto {
namespace {

using Front = std::vector<std::size_t>;

bool dominates(const Losses& left, const Losses& right) {
  return std::ranges::equal(left, right, std::less_equal()) && left != right;
}

// In lexical order, a trial can be dominated only by those before it.
std::vector<Front> fronts_of(const std::vector<Losses>& trials) {
  Front order(trials.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::stable_sort(order, [&](auto a, auto b) { return trials[a] < trials[b]; });
  std::vector<Front> fronts;
  for (const std::size_t index : order) {
    auto home = std::ranges::partition_point(fronts, [&](const Front& front) {
      return std::any_of(front.rbegin(), front.rend(), [&](std::size_t other) {
        return dominates(trials[other], trials[index]);
      });
    });
    if (home == fronts.end()) home = fronts.emplace(home);
    home->push_back(index);
  }
  return fronts;
}

void add_room(const std::vector<Losses>& trials, Front front, std::size_t objective,
              std::vector<double>& room) {
  const auto loss = [&](std::size_t index) { return trials[index][objective]; };
  std::ranges::stable_sort(front, {}, loss);
  const double range = loss(front.back()) - loss(front.front());
  room[front.front()] = std::numeric_limits<double>::infinity();
  if (range == 0 || !std::isfinite(range)) return;
  for (std::size_t at = 1; at + 1 < front.size(); ++at)
    room[front[at]] += (loss(front[at + 1]) - loss(front[at - 1])) / range;
}

}  // namespace

std::vector<std::size_t> pareto_front(const std::vector<Losses>& trials) {
  return trials.empty() ? Front{} : fronts_of(trials).front();
}

std::vector<std::size_t> pareto_order(const std::vector<Losses>& trials) {
  Front order;
  std::vector<double> room(trials.size());
  for (Front& front : fronts_of(trials)) {
    for (std::size_t objective = 0; objective < trials.front().size(); ++objective)
      add_room(trials, front, objective, room);
    std::ranges::stable_sort(front, std::greater(), [&](std::size_t index) { return room[index]; });
    order.insert(order.end(), front.begin(), front.end());
  }
  return order;
}

}  // namespace stretto
