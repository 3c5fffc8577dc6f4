// The part of forecasting that runs off the engine's thread.
#pragma once

#include <memory>
#include <optional>

#include "core/random.h"
#include "search/curve_model.h"

namespace stretto {

// What a slot could be used for: more of a trial, or a config that has not run.
struct Prospect {
  Curve curve;
  // How far it has come.
  double time = 0;
  CurveModel::Belief belief;
  // The scheduler keeps these logarithms for as long as the belief and the first two stay the same.
  struct Quote {
    double bar = NAN;
    double start_seconds = 0;
    double gain = 0;
    double cost = 0;
    std::size_t rung = 0;
  };
  mutable Quote quote;

  // By this, trials are chosen for a fit and candidates are drawn near them.
  double worth() const { return belief.mean + (belief.deviation / 2); }
};

// How far a trial can still get.
struct Horizon {
  // The length of a good trial.
  double length = 0;
  // What is left of the time budget.
  double seconds = HUGE_VAL;

  double of(const Prospect& prospect) const;
};

// It holds copies of all that the fit reads.
struct ForecastTask {
  std::shared_ptr<const Encoding> encoding;
  // The trials worth following, and then some of the others.
  std::vector<Prospect> followed;
  std::vector<Prospect> others;
  TimeSpan span;
  Horizon horizon;
  CurveModel::Parameters earlier;
  Random random{0};
};

struct Forecast {
  CurveModel model;
  std::vector<Prospect> trials;
  std::vector<Prospect> candidates;
};

// Its cost has a bound, however many trials there are.
Forecast make_forecast(ForecastTask task);

// Sets the belief, which for a trial is never below what it has reached.
void update_belief(Prospect& prospect, const CurveModel& model, const Horizon& horizon);

}  // namespace stretto
