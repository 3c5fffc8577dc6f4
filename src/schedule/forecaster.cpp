#include "schedule/forecaster.h"

#include <algorithm>

namespace stretto {
namespace {

constexpr std::uint64_t kMostReadingsBetweenFits = 150;
constexpr std::size_t kMostFollowed = 200;
constexpr std::size_t kOthersInFit = 50;

}  // namespace

void Forecaster::add_followed(TrialId trial) {
  if (is_followed_.contains(trial)) return;
  is_followed_.insert(trial);
  followed_.push_back(trial);
}

void Forecaster::follow(TrialId trial, const Horizon& horizon) {
  ++readings_;
  Prospect& prospect = curves_.at(trial);
  if (model_) {
    update_belief(prospect, *model_, horizon);
  } else {
    prospect.belief = {-curves_.best_loss(trial), 0};
  }
  add_followed(trial);
  if (followed_.size() < 2 * kMostFollowed) return;
  std::ranges::stable_sort(followed_, std::greater(),
                           [this](TrialId id) { return curves_.at(id).worth(); });
  for (; followed_.size() > kMostFollowed; followed_.pop_back())
    is_followed_.erase(followed_.back());
}

void Forecaster::drop_candidate(std::size_t position) {
  if (candidates_.size() < 2) return;
  candidates_.erase(candidates_.begin() + static_cast<std::ptrdiff_t>(position));
  drop_tried_candidates();
}

void Forecaster::drop_tried_candidates() {
  const auto tried = std::ranges::stable_partition(
      candidates_, [&](const Prospect& it) { return !curves_.has_tried(it.curve.point); });
  candidates_.resize(std::max<std::size_t>(candidates_.size() - tried.size(), 1));
}

void Forecaster::forget_model() {
  model_.reset();
  candidates_.clear();
  readings_in_fit_ = 0;
  fit_at_readings_ = kFirstReadings;
}

std::optional<ForecastTask> Forecaster::take_task(const Horizon& horizon, bool is_urgent) {
  if (readings_ == readings_in_fit_ || curves_.end_rung() == curves_.first_rung())
    return std::nullopt;
  const bool span_has_moved =
      model_ && std::abs(std::log(model_->span().last / curves_.span().last)) > 0.5;
  if (readings_ < fit_at_readings_ && !is_urgent && !span_has_moved) return std::nullopt;
  readings_in_fit_ = readings_;
  fit_at_readings_ = readings_ + std::min(2 + ((readings_ + 9) / 10), kMostReadingsBetweenFits);

  ForecastTask task{.encoding = curves_.encoding(),
                    .span = curves_.span(),
                    .horizon = horizon,
                    .earlier = model_ ? model_->parameters() : CurveModel::Parameters{},
                    .random = random_for(seed_, SeedUse::forecast, readings_)};
  for (const TrialId trial : followed_) task.followed.push_back(curves_.at(trial));
  TrialSet drawn;
  for (std::size_t draw = 0; draw < kOthersInFit; ++draw) {
    const auto trial = static_cast<TrialId>(task.random.below(curves_.size()));
    if (is_followed_.contains(trial) || drawn.contains(trial) ||
        curves_.at(trial).curve.readings.empty())
      continue;
    drawn.insert(trial);
    task.others.push_back(curves_.at(trial));
  }
  return task;
}

void Forecaster::on_forecast(Forecast forecast, const Horizon& horizon) {
  model_ = std::make_shared<CurveModel>(std::move(forecast.model));
  candidates_ = std::move(forecast.candidates);
  drop_tried_candidates();
  TrialSet current;
  for (const Prospect& seen : forecast.trials) {
    Prospect& now = curves_.at(seen.curve.trial);
    if (now.curve.readings != seen.curve.readings) continue;
    now.belief = seen.belief;
    now.quote = {};
    current.insert(seen.curve.trial);
    add_followed(seen.curve.trial);
  }
  // These have reported during the fit.
  for (const TrialId trial : followed_) {
    if (!current.contains(trial)) update_belief(curves_.at(trial), *model_, horizon);
  }
}

}  // namespace stretto
