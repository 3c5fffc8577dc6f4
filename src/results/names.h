#pragma once

#include <string>

#include "state/run_state.h"

namespace stretto {

// "3_lr=0.0100,width=64".
std::string experiment_tag(const RunState& run, TrialId trial, const Value& config);

// `chosen` is the user's choice of name, or empty for the default.
std::string trial_directory(const RunState& run, const TrialCreated& trial,
                            const std::string& chosen);

}  // namespace stretto
