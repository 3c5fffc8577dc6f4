#include "diagnose/effects.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/linear_algebra.h"
#include "search/simd.h"
#include "space/edit.h"

namespace stretto {
namespace {

// The fit runs on the engine's thread, so its cost is bounded.
constexpr std::size_t kMostFitted = 256;
constexpr std::size_t kFewestSpare = 8;

using Column = std::vector<double>;

// Ranks with a mean of 0 and a length of 1. They are all 0 if the values are all equal.
Column standard_ranks(Column values) {
  const Column all = values;
  for (double& value : values)
    value = (2 * simd::place_among(all, value)) - static_cast<double>(all.size() - 1);
  const double length = std::max(std::sqrt(simd::dot(values, values)), 1.0);
  for (double& value : values) value /= length;
  return values;
}

double distance_between(const Value* a, const Value* b, bool is_log) {
  if (a == nullptr || b == nullptr) return a == b ? 0 : HUGE_VAL;
  if (*a == *b) return 0;
  const double x = a->number().value_or(NAN);
  const double y = b->number().value_or(NAN);
  const double distance = std::abs(is_log ? std::log(x / y) : x - y);
  return std::isnan(distance) ? HUGE_VAL : distance;
}

}  // namespace

std::vector<Effect> effects_of(const RunState& run, const std::vector<const Trial*>& ranked) {
  const std::size_t count = std::min(ranked.size(), kMostFitted);
  const std::size_t width = run.parameters().size();
  std::vector<Effect> effects(width);
  if (width == 0 || count < width + kFewestSpare) return effects;

  std::vector<Column> columns;
  for (const Parameter& parameter : run.parameters()) {
    const auto domain = domain_of(run.settings().space, parameter.name);
    const Value* best = parameter.in(ranked.front()->config);
    Column distances(count);
    for (std::size_t at = 0; at < count; ++at) {
      const Value* own = parameter.in(ranked[at * ranked.size() / count]->config);
      distances[at] = distance_between(own, best, domain && domain->log);
    }
    columns.push_back(standard_ranks(std::move(distances)));
  }
  Column places(count);
  std::iota(places.begin(), places.end(), 0.0);
  places = standard_ranks(std::move(places));

  // Least squares by eigenvectors, which lets a branch and its parameters say the same thing.
  SquareMatrix products(width);
  Column with_places(width);
  for (std::size_t a = 0; a < width; ++a) {
    with_places[a] = simd::dot(columns[a], places);
    for (std::size_t b = 0; b <= a; ++b) products.row(a)[b] = simd::dot(columns[a], columns[b]);
  }
  const Eigensystem system = eigensystem_of(products);
  Column variances(width);
  double unexplained = 1;
  for (std::size_t at = 0; at < width; ++at) {
    const double value = system.values[at];
    if (value < 1e-9) continue;
    const auto axis = system.vectors.row(at);
    const double along = simd::dot(axis, with_places);
    unexplained -= along * along / value;
    for (std::size_t a = 0; a < width; ++a) {
      effects[a].size += axis[a] * along / value;
      variances[a] += axis[a] * axis[a] / value;
    }
  }
  const double noise = std::max(unexplained, 1e-9) / static_cast<double>(count - width - 1);
  for (std::size_t a = 0; a < width; ++a)
    effects[a].errors = variances[a] > 0 ? effects[a].size / std::sqrt(noise * variances[a]) : 0;
  return effects;
}

}  // namespace stretto
