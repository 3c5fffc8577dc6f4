#pragma once

#include <deque>
#include <map>

#include "schedule/gauge.h"
#include "space/encoding.h"
#include "state/experiment.h"

namespace stretto {

// PB2's choice of a clone's config (Parker-Holder et al., 2020). A Gaussian process predicts how
// fast a trial improves from the time, its score and its mutated parameters, and the config with
// the highest upper bound is taken. Time is an input like the others, with a length scale of its
// own.
class Bandit {
 public:
  Bandit(const Experiment& experiment, const Settings& settings);

  void on_row(const Trial& trial, const Row& row);
  // Its earlier readings are those of other weights.
  void on_cloned(TrialId trial) { latest_.erase(trial); }
  // The source's config, with new values for the mutated parameters.
  Value explore(const Trial& source, Random& random) const;

 private:
  struct Step {
    Gauge::Reading start;
    Point parameters;
    double rate = 0;
  };

  const Experiment& experiment_;
  Gauge gauge_;
  double interval_;
  Encoding encoding_;
  std::map<TrialId, Gauge::Reading> latest_;
  std::deque<Step> steps_;
};

}  // namespace stretto
