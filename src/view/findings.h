// A run's findings as they stand now.
#pragma once

#include <string>

#include "state/run_state.h"

namespace stretto {

// Why it no longer holds, such as "its trials have since succeeded"; empty if it may still hold.
std::string resolution_of(const RunState& run, const Finding& finding);
inline bool is_resolved(const RunState& run, const Finding& finding) {
  return !resolution_of(run, finding).empty();
}

// With its details and its fix, unless it is resolved.
std::string finding_text(const RunState& run, const Finding& finding);
// "2 findings", "1 resolved finding" or "2 findings (1 resolved)"; empty if there is none.
std::string findings_count_text(const RunState& run);

}  // namespace stretto
