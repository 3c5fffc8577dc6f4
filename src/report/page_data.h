// What the dashboard's scripts, in web/, are given.
#pragma once

#include "results/run_view.h"

namespace stretto {

Dict page_data(const RunView& view);
// With the last `log_bytes` of each stream.
Value trial_details(const RunView& view, TrialId id,
                    std::size_t log_bytes = std::size_t{64} << 10U);

}  // namespace stretto
