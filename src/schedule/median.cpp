#include "schedule/median.h"

#include <algorithm>
#include <numeric>

namespace stretto {
namespace {

// The newest this many give the median, so that a report costs the same late in a long run.
constexpr std::size_t kMostPeers = 1000;

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  if (values.size() % 2 == 1) return *middle;
  return std::midpoint(*std::max_element(values.begin(), middle), *middle);
}

}  // namespace

MedianRule::MedianRule(const Spec& spec, Objective objective)
    : progress_("MedianStoppingRule", spec, "time_total_s", std::move(objective)),
      grace_period_(spec.number("grace_period", 60)),
      min_time_slice_(spec.number("min_time_slice", 0)),
      hard_stop_(spec.flag("hard_stop", true)) {
  const double min_samples = spec.number("min_samples_required", 3);
  require(min_samples >= 0, "min_samples_required must not be negative, as {:g} is.", min_samples);
  min_samples_ = static_cast<std::size_t>(std::clamp(std::ceil(min_samples), 1.0, 1e18));
}

void MedianRule::on_phase(TrialId trial, Phase phase) {
  if (index_of(trial) == curves_.size()) curves_.emplace_back();
  Curve& curve = curves_[index_of(trial)];
  yielded_.erase({curve.time(), trial});
  benched_.erase(trial);
  if (phase != Phase::paused) return;
  curve.paused_at = curve.time();
  if (curve.benched) {
    benched_.insert(trial);
  } else {
    yielded_.emplace(curve.time(), trial);
  }
}

const MedianRule::Point& MedianRule::extend(Curve& curve, std::uint64_t sequence,
                                            ProgressReader::Reading reading) const {
  std::vector<Point>& points = curve.points;
  while (!points.empty() &&
         (points.back().sequence >= sequence || points.back().time > reading.time)) {
    points.pop_back();
  }
  const Point before = points.empty() ? Point{} : points.back();
  const bool counts = reading.time >= grace_period_;
  return points.emplace_back(Point{sequence, reading.time, std::max(before.best, reading.score),
                                   before.sum + (counts ? reading.score : 0),
                                   before.count + (counts ? 1 : 0)});
}

// Of those that have come as far as the trial has.
std::vector<double> MedianRule::means_of_others(TrialId trial, std::size_t most) const {
  const Curve& own = curves_[index_of(trial)];
  const double time = own.time();
  std::vector<double> means;
  for (auto other = curves_.rbegin(); other != curves_.rend() && means.size() < most; ++other) {
    if (&*other == &own || other->time() < time) continue;
    const auto after = std::ranges::upper_bound(other->points, time, {}, &Point::time);
    if (after == other->points.begin()) continue;
    const Point& point = *std::prev(after);
    if (point.count > 0 && std::isfinite(point.sum)) means.push_back(point.sum / point.count);
  }
  return means;
}

Decision MedianRule::on_report(TrialId trial, const Report& report) {
  const auto reading = progress_.read(report);
  Curve& curve = curves_[index_of(trial)];
  if (!reading || curve.benched) return {};
  const double best = extend(curve, report.sequence, *reading).best;
  if (reading->time < grace_period_) return {};
  std::vector<double> means = means_of_others(trial, std::max(kMostPeers, min_samples_));
  if (means.size() < min_samples_) return report.can_pause ? wait_for_others(curve) : Decision{};
  if (best >= median_of(std::move(means))) return {};
  if (hard_stop_) return kStopEarly;
  curve.benched = report.can_pause;
  return curve.benched ? kPause : Decision{.wanted_to_pause = true};
}

Decision MedianRule::wait_for_others(const Curve& curve) const {
  if (curve.time() - curve.paused_at <= min_time_slice_) return {};
  const bool one_is_behind = !yielded_.empty() && yielded_.begin()->first < curve.time();
  return one_is_behind ? kPause : Decision{.yields = true};
}

std::optional<TrialId> MedianRule::next_to_resume(SlotDemand demand) const {
  const bool contested = demand == SlotDemand::contested;
  if (!yielded_.empty()) {
    const TrialId last = yielded_.begin()->second;
    if (!contested || means_of_others(last, min_samples_).size() == min_samples_) return last;
  }
  return contested || benched_.empty() ? std::nullopt : std::optional(*benched_.begin());
}

std::optional<FirstRung> MedianRule::first_rung() const {
  return FirstRung{progress_.time_attr(), grace_period_};
}

}  // namespace stretto
