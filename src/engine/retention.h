#pragma once

#include <vector>

#include "state/experiment.h"

namespace stretto {

// Decides which checkpoints to delete. One that a trial may yet resume from always stays.
class Retention {
 public:
  void on_checkpoint(TrialId trial) { holders_.insert(trial); }

  static std::vector<CheckpointRemoved> beyond_trial_limit(const Experiment& experiment,
                                                           const Trial& trial);
  std::vector<CheckpointRemoved> beyond_run_limit(const Experiment& experiment);

 private:
  // Trials that may have checkpoints, so that a long run need not look at every trial.
  TrialSet holders_;
};

}  // namespace stretto
