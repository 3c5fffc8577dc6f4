// Steering a run from the live dashboard.
#pragma once

#include "os/http.h"
#include "results/run_view.h"

namespace stretto {

// The domains and limits that web/controls.js offers to change, as they are now.
Dict controls_for(const RunView& view);

// Carries out the instruction in a request that has the token, if it comes from the dashboard's own
// page. `host` is what the server listens on.
HttpAnswer answer_instruction(const HttpRequest& request, const RunLocation& run,
                              const std::string& host);

}  // namespace stretto
