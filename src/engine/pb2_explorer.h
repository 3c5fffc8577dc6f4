#pragma once

#include <deque>
#include <map>

#include "schedule/progress_reader.h"
#include "space/encoding.h"
#include "state/run_state.h"

namespace stretto {

// PB2's choice of a clone's config (Parker-Holder et al., 2020). A Gaussian process predicts how
// fast a trial improves from the time, its score and its mutated parameters, and the config with
// the highest upper bound is taken. Time is an input like the others, with a length scale of its
// own.
class Pb2Explorer {
 public:
  Pb2Explorer(const RunState& run, const Settings& settings);

  void on_report(const Trial& trial, const Report& report);
  // Its earlier readings are those of other weights.
  void on_cloned(TrialId trial) { latest_.erase(trial); }
  // The source's config, with new values for the mutated parameters.
  Value explore(const Trial& source, Random& random) const;

 private:
  struct Step {
    ProgressReader::Reading start;
    Point parameters;
    double rate = 0;
  };

  const RunState& run_;
  ProgressReader progress_;
  double interval_;
  Encoding encoding_;
  std::map<TrialId, ProgressReader::Reading> latest_;
  std::deque<Step> steps_;
};

}  // namespace stretto
