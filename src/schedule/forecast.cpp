#include "schedule/forecast.h"

#include <algorithm>

#include "search/model.h"

namespace stretto {
namespace {

// A fit's cost grows with the cube of its readings.
constexpr std::size_t kReadingsInFit = 120;
// This many of them are of the most promising trials, and the rest of any.
constexpr std::size_t kPromisingReadings = 78;
// The best of so many configs says what a new trial is worth. Some lie near the leading trials.
constexpr std::size_t kPoolSize = 30;
constexpr double kShareNearLeaders = 0.5;
constexpr double kSpreadNearLeaders = 0.25;

std::vector<Curve> curves_to_fit(const ForecastTask& task, Random& random) {
  std::vector<const Prospect*> left;
  for (const auto* group : {&task.followed, &task.others}) {
    for (const Prospect& trial : *group) left.push_back(&trial);
  }
  std::vector<Curve> curves;
  for (std::size_t next = 0, readings = 0; next < left.size() && readings < kReadingsInFit;
       ++next) {
    if (readings >= kPromisingReadings)
      std::swap(left[next], left[next + random.below(left.size() - next)]);
    const Curve& curve = left[next]->curve;
    const auto count = std::ranges::count_if(
        curve.readings, [&](const Curve::Reading& it) { return it.time >= task.span.first; });
    if (count > 0) curves.push_back(curve);
    readings += static_cast<std::size_t>(count);
  }
  return curves;
}

void sort_by_worth(std::vector<Prospect>& trials) {
  std::ranges::stable_sort(trials, std::greater(), &Prospect::worth);
}

}  // namespace

double Horizon::of(const Prospect& prospect) const {
  const double each = prospect.curve.seconds;
  const double reach = each > 0 ? prospect.time + (std::max(seconds, 0.0) / each) : HUGE_VAL;
  return reach >= length ? HUGE_VAL : reach;
}

void update_belief(Prospect& prospect, const CurveModel& model, const Horizon& horizon) {
  prospect.quote = {};
  const std::vector<Curve::Reading>& readings = prospect.curve.readings;
  const double reached =
      readings.empty() ? -HUGE_VAL : model.scale().score_of(readings.back().loss);
  if (!readings.empty() && readings.back().time == HUGE_VAL) {
    prospect.belief = {reached, 0};
    return;
  }
  prospect.belief = model.forecast(prospect.curve, horizon.of(prospect));
  prospect.belief.mean = std::max(prospect.belief.mean, reached);
}

Forecast make_forecast(ForecastTask task) {
  Random& random = task.random;
  const Encoding& encoding = *task.encoding;
  sort_by_worth(task.followed);
  Forecast forecast{
      {encoding.axes(), curves_to_fit(task, random), task.span, std::move(task.earlier)},
      std::move(task.followed)};
  std::ranges::move(task.others, std::back_inserter(forecast.trials));
  for (Prospect& trial : forecast.trials) update_belief(trial, forecast.model, task.horizon);
  sort_by_worth(forecast.trials);

  const std::size_t leaders = std::min(3 + (forecast.trials.size() / 25), forecast.trials.size());
  forecast.candidates.resize(encoding.width() == 0 ? 1 : kPoolSize);
  for (Prospect& candidate : forecast.candidates) {
    const double spread = kSpreadNearLeaders * std::exp(random.normal() / 2);
    Point& point = candidate.curve.point;
    point =
        encoding.width() > 0 && random.chance(kShareNearLeaders)
            ? perturb(encoding, forecast.trials[random.below(leaders)].curve.point, spread, random)
            : encoding.draw(random);
    candidate.curve.seconds = forecast.model.seconds_for(point);
    update_belief(candidate, forecast.model, task.horizon);
  }
  return forecast;
}

}  // namespace stretto
