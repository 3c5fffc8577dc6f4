// A row as users see it: the reported metrics, and the keys that are added to every result.
#pragma once

#include <string>

#include "state/experiment.h"

namespace stretto {

struct RowOrigin {
  std::string trial_id;
  std::string hostname;
  std::string address;
};

RowOrigin origin_of(const Experiment& experiment, TrialId trial, NodeId node);

// Has everything but "config".
Dict result_of(const Row& row, const RowOrigin& origin);

}  // namespace stretto
