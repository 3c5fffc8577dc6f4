// What the reruns of a run's best configs have shown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/run_state.h"

namespace stretto {

// A mean of the run's metric, or a difference of two, with the ends of its 95% interval.
struct Estimate {
  double mean = 0;
  double low = 0;
  double high = 0;
};

struct Finalist {
  // The trial that first had the config. Its own value was picked for being good, so it does not
  // count in the mean.
  TrialId first{};
  // The last values of the reruns that have completed.
  std::vector<double> values;
  // The round of each. The reruns of one round have the same seed.
  std::vector<std::uint32_t> rounds;
  // A rerun has failed or missed a constraint, so the others flatter the config.
  bool is_unreliable = false;

  double mean() const;
};

// Those with at least two values, best first.
std::vector<Finalist> ranked_finalists(const RunState& run);

struct Winner {
  Finalist finalist;
  Estimate value;
  // By how much it is better than the first of points_to_evaluate, unless it is that config.
  std::optional<Estimate> gain;
  bool is_starting_config = false;

  bool beats_starting_config() const { return gain && gain->low > 0; }
};

std::optional<Winner> winner_of(const RunState& run);
// The trial that ran the first of points_to_evaluate.
std::optional<TrialId> starting_trial(const RunState& run);
// A sentence or two; empty for a run that reruns nothing.
std::string winner_text(const RunState& run);

}  // namespace stretto
