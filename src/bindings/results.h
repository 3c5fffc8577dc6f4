#pragma once

#include "bindings/bindings.h"
#include "results/run_view.h"

namespace stretto {

// A row with all its added keys and the config.
AnyDict result_dict(const Experiment& experiment, TrialId trial, const Row& row, nb::handle decode);

}  // namespace stretto
