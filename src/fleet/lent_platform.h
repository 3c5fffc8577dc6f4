// Where a trainer inside a trial runs: on what the outer run has lent to the trial.
#pragma once

#include "fleet/platform.h"

namespace stretto {

// `start_agents` asks the outer run to start an agent on each part. It is called on another thread.
std::shared_ptr<Platform> make_lent_platform(
    Lent lent, std::function<void(const AgentConnectInfo&)> start_agents);

}  // namespace stretto
