#include "schedule/curve_store.h"

#include <algorithm>

#include "search/model_searcher.h"
#include "space/edit.h"

namespace stretto {
namespace {

// Trials are judged only between these shares of the way.
constexpr double kEarliestShare = 1. / 200;
constexpr double kLatestShare = 0.8;
constexpr std::size_t kChampions = 3;

}  // namespace

CurveStore::CurveStore(const Space& space, double first_rung, double most_time)
    : first_time_(first_rung), most_time_(most_time) {
  take_space(space);
  update_span();
}

void CurveStore::take_space(const Space& space) {
  encoding_ = std::make_shared<Encoding>(with_grids_as_choices(space));
  // The user has asked for a grid's repeats, and computed values may tell configs apart.
  may_repeat_ = contains(space, SpaceKind::grid) || contains(space, SpaceKind::computed) ||
                encoding_->width() == 0;
  tried_.clear();
}

Point CurveStore::place(const Value& config) {
  Point point = encoding_->encode(config);
  if (std::isfinite(encoding_->size()) && encoding_->holds(config))
    tried_.insert(fingerprint(point));
  return point;
}

void CurveStore::add(const Value& config) {
  trials_.push_back({{Curve{static_cast<TrialId>(trials_.size()), place(config)}}});
}

void CurveStore::move_to_space_of(const RunState& run) {
  take_space(run.settings().space);
  for (Record& record : trials_) {
    Curve& curve = record.prospect.curve;
    curve.point = place(run.trial(curve.trial).config);
  }
}

bool CurveStore::has_tried(const Point& point) const {
  return !may_repeat_ && !tried_.empty() && tried_.contains(fingerprint(point));
}

bool CurveStore::has_tried_all() const {
  return !may_repeat_ && static_cast<double>(tried_.size()) >= encoding_->size();
}

// Early rungs lie three times apart, and later ones, where a wrong choice costs more, twice.
double CurveStore::time_of(std::size_t rung) const {
  if (rung < 2) return first_time_ * (rung == 0 ? 1 : 3);
  return std::ldexp(9 * first_time_, static_cast<int>(rung) - 2);
}

std::size_t CurveStore::rungs_up_to(double time) const {
  std::size_t rungs = 0;
  while (rungs < kMostRungs && time_of(rungs) <= time) ++rungs;
  return rungs;
}

bool CurveStore::is_judged(double time) const {
  const std::size_t rungs = rungs_up_to(time);
  return rungs > first_rung_ && rungs <= end_rung_;
}

bool CurveStore::on_report(TrialId trial, double time, double loss, double total_seconds) {
  Record& record = trials_[index_of(trial)];
  Prospect& prospect = record.prospect;
  record.best = std::min(record.best, loss);
  best_ = std::min(best_, loss);
  prospect.time = time;
  if (time > 0 && total_seconds > 0) prospect.curve.seconds = total_seconds / time;
  if (time > furthest_) {
    furthest_ = time;
    update_span();
  }
  // A restore with more time reopens trials.
  std::vector<Curve::Reading>& readings = prospect.curve.readings;
  if (!readings.empty() && readings.back().time == HUGE_VAL) readings.pop_back();
  if (time < time_of(record.rungs) || record.rungs == kMostRungs) return false;
  record.rungs = rungs_up_to(time);
  readings.push_back({time, record.best});
  return true;
}

void CurveStore::end_curve(Record& record, double loss) {
  std::vector<Curve::Reading>& readings = record.prospect.curve.readings;
  // A reading at the same time would say the same thing twice.
  if (!readings.empty() && readings.back().time >= record.prospect.time) readings.pop_back();
  readings.push_back({HUGE_VAL, loss});
}

void CurveStore::on_completed(TrialId trial) {
  Record& record = trials_[index_of(trial)];
  end_curve(record, record.best);
  if (record.best == HUGE_VAL) return;
  longest_completed_ = std::max(longest_completed_, record.prospect.time);
  champions_.emplace(record.best, record.prospect.time);
  if (champions_.size() > kChampions) champions_.erase(std::prev(champions_.end()));
  update_span();
}

void CurveStore::on_lost(TrialId trial) {
  Record& record = trials_[index_of(trial)];
  end_curve(record, record.best);
}

void CurveStore::update_span() {
  const bool is_known = any_completed() && furthest_ <= longest_completed_;
  const double guess = std::max(4 * furthest_, 27 * first_time_);
  last_time_ = is_known ? longest_completed_ : (any_completed() ? 1.5 * furthest_ : guess);
  if (std::isfinite(most_time_))
    last_time_ = any_completed() ? std::min(last_time_, most_time_) : most_time_;
  std::vector<double> lengths;
  for (const auto& [loss, length] : champions_) lengths.push_back(length);
  std::ranges::sort(lengths);
  length_ = lengths.empty() ? last_time_ : lengths[lengths.size() / 2];
  first_rung_ = 0;
  while (time_of(first_rung_) < kEarliestShare * last_time_) ++first_rung_;
  end_rung_ = first_rung_;
  while (time_of(end_rung_) < kLatestShare * last_time_) ++end_rung_;
}

}  // namespace stretto
