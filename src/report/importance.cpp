#include "report/importance.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "search/forest.h"
#include "view/parameters.h"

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
Axis add_axis(const ParameterColumn& parameter, const std::vector<const Trial*>& trials,
              std::vector<Point>& points) {
  const auto value_in = [&](const Trial* trial) { return parameter.in(trial->shown_config()); };
  const bool numeric = std::ranges::all_of(
      trials, [&](const Trial* trial) { return !value_in(trial) || value_in(trial)->number(); });
  std::map<std::string, double> levels;
  std::vector<double> column;
  for (const Trial* trial : trials) {
    const auto value = value_in(trial);
    if (!value || numeric) {
      column.push_back(value ? value->number().value_or(kInactive) : kInactive);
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

// Draws a point's value of one parameter anew, as the space itself would allow.
class Shuffler {
 public:
  Shuffler(const std::vector<ParameterColumn>& parameters, const std::vector<Point>& points)
      : donors_(parameters.size()), inner_axes_(parameters.size()) {
    for (std::size_t axis = 0; axis < parameters.size(); ++axis) {
      for (const Point& point : points) {
        if (is_active(point[axis])) donors_[axis].push_back(&point);
      }
      for (std::size_t inner = 0; inner < parameters.size(); ++inner) {
        if (parameters[inner].name().starts_with(parameters[axis].name() + "/"))
          inner_axes_[axis].push_back(inner);
      }
    }
  }

  // A parameter changes only in the branches that have it, or it would get their credit. Another
  // branch comes with its own parameters.
  Point shuffled(Point point, std::size_t axis, Random& random) const {
    if (!is_active(point[axis])) return point;
    const Point& donor = *donors_[axis][random.below(donors_[axis].size())];
    if (donor[axis] == point[axis]) return point;
    point[axis] = donor[axis];
    for (const std::size_t inner : inner_axes_[axis]) point[inner] = donor[inner];
    return point;
  }

 private:
  std::vector<std::vector<const Point*>> donors_;
  std::vector<std::vector<std::size_t>> inner_axes_;
};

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
  const auto parameters = parameter_columns(run.settings().space);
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
  for (const ParameterColumn& parameter : parameters)
    axes.push_back(add_axis(parameter, trials, points));

  const Shuffler shuffler(parameters, points);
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
        importance.shares[axis] +=
            error_at(shuffler.shuffled(points[at], axis, random)) - own_error;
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
