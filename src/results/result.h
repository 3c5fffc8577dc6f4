// A report as users see it: the reported metrics, and the keys that are added to every result.
#pragma once

#include <string>

#include "state/run_state.h"

namespace stretto {

struct ReportOrigin {
  std::string trial_id;
  std::string hostname;
  std::string address;
};

ReportOrigin origin_of(const RunState& run, TrialId trial, NodeId node);

// Has everything but "config".
Dict result_of(const Report& report, const ReportOrigin& origin);
// Every key that Stretto may add to a report's metrics.
const std::vector<std::string>& added_keys();

}  // namespace stretto
