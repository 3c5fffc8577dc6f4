// What the dashboard's scripts, in web/, are given.
#pragma once

#include <optional>

#include "report/run_history.h"

namespace stretto {

// Pass the same `chronicle` again for the same run, and only what is new is read.
Dict page_data(RunView& view, std::optional<RunHistory>& history);
// The details include the last `log_bytes` of each stream.
Value trial_details(const RunView& view, TrialId id,
                    std::size_t log_bytes = std::size_t{64} << 10U);

}  // namespace stretto
