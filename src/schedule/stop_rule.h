#pragma once

#include <memory>

#include "core/ids.h"
#include "core/report.h"
#include "core/spec.h"

namespace stretto {

// Ends trials, or the whole run, from their results. It sees every report, before the scheduler.
class StopRule {
 public:
  virtual ~StopRule() = default;

  virtual bool should_stop(TrialId trial, const Report& report) = 0;
  virtual bool stops_run() const { return false; }
};

// Knows "threshold", "max_reports", "target", "trial_plateau" and "run_plateau".
std::unique_ptr<StopRule> make_stop_rule(const Spec& spec);

}  // namespace stretto
