#pragma once

#include "schedule/curve_store.h"

namespace stretto {

// Keeps the beliefs about a run's promising trials and about new configs up to date. Between two
// fits, a new reading moves only its own trial's belief.
class Forecaster {
 public:
  Forecaster(CurveStore& curves, std::uint64_t seed) : curves_(curves), seed_(seed) {}

  // Takes a trial's new reading in.
  void follow(TrialId trial, const Horizon& horizon);
  // A trial has started in place of this candidate.
  void drop_candidate(std::size_t position);

  // The model and the candidates are of a space that has changed, so a fit is due at once.
  void forget_model();

  // It returns none until there is enough that is new, or anything new if it `is_urgent`.
  std::optional<ForecastTask> take_task(const Horizon& horizon, bool is_urgent);
  void on_forecast(Forecast forecast, const Horizon& horizon);

  // There is none before the first fit.
  const std::shared_ptr<const CurveModel>& model() const { return model_; }
  // Their number has a bound. Each fit looks at a few of the other trials too.
  const std::vector<TrialId>& followed() const { return followed_; }
  // With a model, there is at least one.
  const std::vector<Prospect>& candidates() const { return candidates_; }

 private:
  static constexpr std::uint64_t kFirstReadings = 8;

  void add_followed(TrialId trial);
  void drop_tried_candidates();

  CurveStore& curves_;
  std::uint64_t seed_;
  std::shared_ptr<const CurveModel> model_;
  std::vector<TrialId> followed_;
  TrialSet is_followed_;
  std::vector<Prospect> candidates_;
  std::uint64_t readings_ = 0;
  std::uint64_t readings_in_fit_ = 0;
  std::uint64_t fit_at_readings_ = kFirstReadings;
};

}  // namespace stretto
