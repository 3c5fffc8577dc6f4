#include <algorithm>
#include <numeric>
#include <set>
#include <vector>

#include "schedule/progress_reader.h"
#include "schedule/scheduler.h"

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

// The median stopping rule (Golovin et al., KDD 2017): a trial stops when its best result is worse
// than the median of the others' running means at that time. One that has too few others to be
// compared with lets those behind it catch up, if it can pause.
class MedianRule final : public Scheduler {
 public:
  explicit MedianRule(const SchedulerTask& task);

  void on_phase(TrialId trial, Phase phase) override;
  void on_fact(const Fact& fact) override;
  void learn(TrialId trial, const Report& report) override;
  Decision decide(TrialId trial, const Report& report) const override;
  std::optional<TrialId> next_to_resume(SlotDemand demand) const override;

 private:
  // A curve up to one of its reports. The sum and the count leave the grace period out.
  struct Point {
    std::uint64_t sequence = 0;
    double time = 0;
    double best = -HUGE_VAL;
    double sum = 0;
    double count = 0;
  };

  struct Curve {
    std::vector<Point> points;
    double paused_at = -HUGE_VAL;
    // It has had its soft stop, and is not judged again.
    bool benched = false;

    double time() const { return points.empty() ? 0 : points.back().time; }
  };

  // Returns nothing if too few other trials have come as far.
  std::optional<bool> is_behind(TrialId trial) const;
  std::vector<double> means_of_others(TrialId trial, std::size_t most) const;
  Decision wait_for_others(const Curve& curve) const;

  ProgressReader progress_;
  double grace_period_;
  std::size_t min_samples_;
  double min_time_slice_;
  bool hard_stop_;
  std::vector<Curve> curves_;
  // The paused trials: those that wait for others, by how far they have come, and the benched.
  std::set<std::pair<double, TrialId>> yielded_;
  std::set<TrialId> benched_;
};

MedianRule::MedianRule(const SchedulerTask& task)
    : Scheduler(task),
      progress_(task),
      grace_period_(task.spec.real("grace_period")),
      min_time_slice_(task.spec.real("min_time_slice")),
      hard_stop_(task.spec.flag("hard_stop")) {
  own_traits().first_rung = {grace_period_};
  own_traits().needs_pauses = own_traits().may_pause = !hard_stop_;
  const double min_samples = task.spec.real("min_samples_required");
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

void MedianRule::learn(TrialId trial, const Report& report) {
  const auto reading = progress_.read(report);
  if (!reading || curves_[index_of(trial)].benched) return;
  std::vector<Point>& points = curves_[index_of(trial)].points;
  while (!points.empty() &&
         (points.back().sequence >= report.sequence || points.back().time > reading->time))
    points.pop_back();
  const Point before = points.empty() ? Point{} : points.back();
  const bool counts = reading->time >= grace_period_;
  points.push_back({report.sequence, reading->time, std::max(before.best, reading->score),
                    before.sum + (counts ? reading->score : 0), before.count + (counts ? 1 : 0)});
}

// Only trials that have come as far as this one count.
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

std::optional<bool> MedianRule::is_behind(TrialId trial) const {
  std::vector<double> means = means_of_others(trial, std::max(kMostPeers, min_samples_));
  if (means.size() < min_samples_) return std::nullopt;
  return curves_[index_of(trial)].points.back().best < median_of(std::move(means));
}

Decision MedianRule::decide(TrialId trial, const Report& report) const {
  const Curve& curve = curves_[index_of(trial)];
  if (!progress_.read(report) || curve.benched || curve.time() < grace_period_) return {};
  const auto behind = is_behind(trial);
  if (!behind) return report.can_wait() ? wait_for_others(curve) : Decision{};
  if (!*behind) return {};
  if (hard_stop_) return kStopEarly;
  return report.can_wait() ? kPause : Decision{.wanted_to_pause = true};
}

// A trial also pauses to let others catch up, and is then not benched.
void MedianRule::on_fact(const Fact& fact) {
  const auto* reported = std::get_if<Reported>(&fact);
  if (reported == nullptr || hard_stop_ || reported->report.verdict != Verdict::pause) return;
  Curve& curve = curves_[index_of(reported->trial)];
  if (!curve.points.empty() && is_behind(reported->trial) == true) curve.benched = true;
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

SchedulerKind describe_median() {
  return {
      {"median",
       {"median_stopping_rule", "medianstopping"},
       "A trial stops when its best result is worse than the median of the others' running means",
       {time_attr_option("time_total_s"),
        {"grace_period", 60, "No trial is judged before this time"},
        {"min_samples_required", 3, "How many other trials the median needs"},
        {"min_time_slice", 0, "How long a trial runs before it may pause for others to catch up"},
        {"hard_stop", true, "If false, a trial that is behind pauses, and finishes last"}}},
      scheduler_of<MedianRule>};
}
const Registered<SchedulerKind> median(describe_median);

}  // namespace
}  // namespace stretto
