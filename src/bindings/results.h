#pragma once

#include "bindings/bindings.h"
#include "results/run_view.h"

namespace stretto {

// A report with all its added keys and the config.
AnyDict result_dict(const RunState& run, TrialId trial, const Report& report, nb::handle decode);

}  // namespace stretto
