// A run's findings as they stand now.
#pragma once

#include <string>

#include "state/run_state.h"

namespace stretto {

// Whether it says that trials failed or hung, and each of them has since ended well.
bool is_resolved(const RunState& run, const Finding& finding);

// With its details and its fix, unless it is resolved.
std::string finding_text(const RunState& run, const Finding& finding);
// "2 findings", "1 resolved finding" or "2 findings (1 resolved)"; empty if there is none.
std::string findings_count_text(const RunState& run);

}  // namespace stretto
