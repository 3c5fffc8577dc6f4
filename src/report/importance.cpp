#include "report/importance.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "search/forest.h"

namespace stretto {
namespace {

constexpr std::size_t kFewestTrials = 10;
// These two bound the time that a page takes.
constexpr std::size_t kMostTrials = 1000;
constexpr std::size_t kMostParameters = 100;
constexpr std::size_t kFolds = 5;
constexpr std::size_t kPredictionsWanted = 1000;

// From 0 to 1, with equal values sharing a rank. NaN stays NaN.
std::vector<double> ranks_of(std::vector<double> values) {
  std::vector<double> sorted;
  std::ranges::copy_if(values, std::back_inserter(sorted), is_active);
  std::ranges::sort(sorted);
  for (double& value : values) {
    if (!is_active(value)) continue;
    const auto equal = std::ranges::equal_range(sorted, value);
    value = static_cast<double>((equal.begin() - sorted.begin()) + (equal.end() - sorted.begin())) /
            static_cast<double>(2 * sorted.size());
  }
  return values;
}

// Adds a coordinate to each trial's point.
Axis add_axis(const Parameter& parameter, const std::vector<const Trial*>& trials,
              std::vector<Point>& points) {
  const auto value_in = [&](const Trial* trial) { return parameter.in(trial->shown_config()); };
  const bool numeric = std::ranges::all_of(trials, [&](const Trial* trial) {
    return value_in(trial) == nullptr || value_in(trial)->number();
  });
  std::map<std::string, double> levels;
  std::vector<double> column;
  for (const Trial* trial : trials) {
    const Value* value = value_in(trial);
    if (value == nullptr || numeric) {
      column.push_back(value != nullptr ? value->number().value_or(kInactive) : kInactive);
    } else {
      column.push_back(levels.try_emplace(to_text(*value), levels.size()).first->second);
    }
  }
  if (numeric) column = ranks_of(std::move(column));
  for (std::size_t at = 0; at < points.size(); ++at)
    points[at].push_back(numeric ? column[at]
                                 : (column[at] + 0.5) / static_cast<double>(levels.size()));
  return {static_cast<double>(levels.size()), numeric};
}

}  // namespace

std::optional<Importance> importance_of(const RunState& run, const Objective& objective) {
  const auto value_of = [&](const Trial& trial) {
    return (trial.last ? trial.last->number(objective.metric) : std::nullopt)
        .value_or(trial.value.value_or(NAN));
  };
  std::vector<const Trial*> trials;
  for (const Trial& trial : run.trials()) {
    if (trial.status != TrialStatus::running && std::isfinite(value_of(trial)))
      trials.push_back(&trial);
  }
  const auto& parameters = run.parameters();
  if (trials.size() < kFewestTrials || parameters.empty() || parameters.size() > kMostParameters)
    return std::nullopt;
  Random random(0);
  for (std::size_t at = trials.size() - 1; at > 0; --at)
    std::swap(trials[at], trials[random.below(at + 1)]);
  trials.resize(std::min(trials.size(), kMostTrials));

  std::vector<double> targets;
  targets.reserve(trials.size());
  for (const Trial* trial : trials) targets.push_back(value_of(*trial));
  targets = ranks_of(std::move(targets));
  std::vector<Point> points(trials.size());
  std::vector<Axis> axes;
  axes.reserve(parameters.size());
  for (const Parameter& parameter : parameters) axes.push_back(add_axis(parameter, trials, points));

  Importance importance{std::vector<double>(axes.size())};
  const std::size_t repeats = kPredictionsWanted / points.size();
  double error = 0;
  double variance = 0;
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    std::vector<const Point*> seen;
    std::vector<double> seen_targets;
    for (std::size_t at = 0; at < points.size(); ++at) {
      if (at % kFolds == fold) continue;
      seen.push_back(&points[at]);
      seen_targets.push_back(targets[at]);
    }
    const Forest forest(axes, seen, seen_targets, random);
    for (std::size_t at = fold; at < points.size(); at += kFolds) {
      const auto error_at = [&](const Point& point) {
        return std::pow(forest.predict(point).mean - targets[at], 2);
      };
      const double own_error = error_at(points[at]);
      error += own_error;
      variance += std::pow(targets[at] - 0.5, 2);
      for (std::size_t draw = 0; draw < repeats * axes.size(); ++draw) {
        const std::size_t axis = draw % axes.size();
        Point changed = points[at];
        changed[axis] = points[random.below(points.size())][axis];
        importance.shares[axis] += error_at(changed) - own_error;
      }
    }
  }
  for (double& share : importance.shares) share = std::max(share, 0.0);
  const double total = std::accumulate(importance.shares.begin(), importance.shares.end(), 0.0);
  for (double& share : importance.shares) share = total > 0 ? share / total : 0;
  importance.explained = variance > 0 ? std::max(1 - (error / variance), 0.0) : 0;
  return importance;
}

}  // namespace stretto
