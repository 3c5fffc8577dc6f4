#pragma once

#include <string>

#include "state/experiment.h"

namespace stretto {

// "3_lr=0.0100,width=64".
std::string experiment_tag(const Experiment& experiment, TrialId trial, const Value& config);

// `chosen` is the user's choice of name, or empty for the default.
std::string trial_directory(const Experiment& experiment, const TrialCreated& trial,
                            const std::string& chosen);

}  // namespace stretto
