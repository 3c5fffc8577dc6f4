#pragma once

#include "engine/outbox.h"
#include "engine/outcome.h"

namespace stretto {

// Prepares the trials of a run that is started again. It also follows a trainer that is fitted
// again in a folder with earlier results, until that adds to them.
class Restorer {
 public:
  Restorer(const RunState& run, Outbox& out) : run_(run), out_(out) {}

  void restore(const Trial& trial, const Scheduler& scheduler, const ResumeOptions& options);
  // Returns false, and stops the run, if a trainer has not loaded its earlier checkpoint. It would
  // otherwise overwrite the earlier results.
  bool accepts(const ReportMessage& sent);
  // Set if the trainer is to be left as it was found.
  std::optional<StatusChanged> outcome_of(const Trial& trial, const Ended& ended);

 private:
  const RunState& run_;
  Outbox& out_;
  // How the trainer had ended before.
  std::optional<StatusChanged> earlier_outcome_;
};

}  // namespace stretto
