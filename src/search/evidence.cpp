#include "search/evidence.h"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "search/simd.h"
#include "space/gaussian.h"

namespace stretto {
namespace {

constexpr double kWorst = std::numeric_limits<double>::infinity();
constexpr std::size_t kMostInView = 2000;
constexpr std::size_t kBestKept = 300;
constexpr std::size_t kNewestKept = 1200;
// The horizon of a trial that has run its course: its last value stands for ever.
constexpr std::size_t kFinal = SIZE_MAX;

using Placed = std::vector<std::pair<double, const Observation*>>;

double loss_at(const Observation& trial, std::size_t horizon) {
  return trial.curve[std::min(horizon, trial.curve.size()) - 1];
}

void sort_by_key(Placed& placed) {
  std::ranges::stable_sort(placed, {}, &Placed::value_type::first);
}

// One that is as long as those that completed has, however it ends.
bool have_run_their_course(const Observations& trials) {
  const auto completed = [](const Observation* trial) { return trial->end == TrialEnd::completed; };
  const auto as_long = [&](const Observation* trial) {
    return trial->curve.size() == trials.front()->curve.size();
  };
  return std::ranges::all_of(trials, completed) ||
         (std::ranges::any_of(trials, completed) && std::ranges::all_of(trials, as_long));
}

// Where trials have all come equally far, one sort places them.
Placed place_by_last_loss(const Observations& trials) {
  Placed placed;
  placed.reserve(trials.size());
  for (const Observation* trial : trials) placed.emplace_back(trial->curve.back(), trial);
  sort_by_key(placed);
  for (std::size_t first = 0, last = 0; first < placed.size(); first = last) {
    while (last < placed.size() && placed[last].first == placed[first].first) ++last;
    for (std::size_t at = first; at < last; ++at)
      placed[at].first = static_cast<double>(first + last - 1) / 2;
  }
  return placed;
}

// A rival that stopped sooner counts with its last value.
Placed place_by_curves(const Observations& trials) {
  std::map<std::size_t, Observations> by_horizon;
  for (const Observation* trial : trials) by_horizon[trial->horizon()].push_back(trial);
  if (by_horizon.size() == 1) return place_by_last_loss(trials);
  Placed placed;
  std::vector<double> rivals(trials.size());
  for (const auto& [horizon, group] : by_horizon) {
    for (std::size_t at = 0; at < trials.size(); ++at) rivals[at] = loss_at(*trials[at], horizon);
    for (const Observation* trial : group)
      placed.emplace_back(simd::place_among(rivals, trial->curve.back()), trial);
  }
  sort_by_key(placed);
  return placed;
}

Placed place_by_fronts(const Observations& trials) {
  std::vector<Losses> losses;
  for (const Observation* trial : trials) losses.push_back(trial->losses);
  Placed placed;
  for (const std::size_t index : pareto_order(losses))
    placed.emplace_back(static_cast<double>(placed.size()), trials[index]);
  return placed;
}

}  // namespace

std::size_t Observation::horizon() const {
  return end == TrialEnd::completed ? kFinal : curve.size();
}

bool Observation::scored() const {
  return end != TrialEnd::failed && !losses.empty() && std::ranges::max(losses) < kWorst;
}

std::vector<double> Ranking::normal_scores() const {
  std::vector<double> scores;
  scores.reserve(size());
  for (const double place : places)
    scores.push_back(normal_quantile((place + 0.5) / static_cast<double>(size())));
  return scores;
}

Ranking rank(const Observations& trials) {
  Observations scored;
  Observations lost;
  Placed violating;
  scored.reserve(trials.size());
  for (const Observation* trial : trials) {
    if (trial->scored() && trial->violation > 0) {
      violating.emplace_back(trial->violation, trial);
    } else {
      (trial->scored() ? scored : lost).push_back(trial);
    }
  }
  const bool several = !scored.empty() && scored.front()->losses.size() > 1;
  Ranking ranking;
  ranking.trials.reserve(trials.size());
  ranking.places.reserve(trials.size());
  ranking.by_final_loss = !several && violating.empty() && have_run_their_course(scored);
  for (const auto& [place, trial] : several ? place_by_fronts(scored) : place_by_curves(scored)) {
    ranking.trials.push_back(trial);
    ranking.places.push_back(place);
  }
  sort_by_key(violating);
  for (const auto& [violation, trial] : violating) {
    ranking.places.push_back(static_cast<double>(ranking.size()));
    ranking.trials.push_back(trial);
  }
  ranking.places.resize(trials.size(), static_cast<double>(ranking.size() + trials.size() - 1) / 2);
  ranking.trials.insert(ranking.trials.end(), lost.begin(), lost.end());
  return ranking;
}

std::size_t Evidence::add(Point point, bool counts) {
  trials_.emplace_back().point = std::move(point);
  trials_.back().counts = counts;
  if (counts) keep_in_view(trials_.back());
  return trials_.size() - 1;
}

void Evidence::on_report(std::size_t trial, const Report& report) {
  Record& record = trials_.at(trial);
  if (!record.counts) return;
  record.end.reset();
  record.violation = report.violation;
  Losses losses;
  for (const Objective& objective : objectives_) {
    const auto value = report.number(objective.metric);
    if (!value) return;
    losses.push_back(-objective.score(*value));
  }
  if (losses.empty()) return;
  // Reports without the metric repeat the value before them.
  record.curve.resize(report.sequence - 1, record.curve.empty() ? losses[0] : record.curve.back());
  record.curve.push_back(losses[0]);
  longest_curve_ = std::max(longest_curve_, record.curve.size());
  record.losses = std::move(losses);
  keep_in_view(record);
}

void Evidence::on_ended(std::size_t trial, TrialEnd end) {
  Record& record = trials_.at(trial);
  if (!record.counts) return;
  record.end = end;
  if ((end == TrialEnd::paused || end == TrialEnd::cut_short) && !record.curve.empty())
    shortest_cut_ = std::min(shortest_cut_, record.curve.size());
  if (!std::exchange(record.has_ended, true)) ended_.push_back(&record);
}

Ranking Evidence::ranking() const {
  Observations known;
  known.reserve(view_.size());
  for (const Record* record : view_) {
    if (!record->pending()) known.push_back(record);
  }
  return rank(known);
}

Observations Evidence::pending() const {
  Observations pending;
  for (const Record* record : view_) {
    if (record->pending()) pending.push_back(record);
  }
  return pending;
}

void Evidence::keep_in_view(Record& record) {
  if (std::exchange(record.in_view, true)) return;
  view_.push_back(&record);
  if (view_.size() > kMostInView) narrow_view();
}

void Evidence::narrow_view() {
  Observations best = ranking().trials;
  best.resize(std::min(best.size(), kBestKept));
  const std::unordered_set<const Observation*> kept(best.begin(), best.end());
  for (Record* record : std::span(view_).first(view_.size() - kNewestKept))
    record->in_view = kept.contains(record);
  std::erase_if(view_, [](const Record* record) { return !record->in_view; });
}

}  // namespace stretto
