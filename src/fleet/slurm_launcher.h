#pragma once

#include <memory>

#include "fleet/launcher.h"

namespace stretto {

// Starts an agent on each of the `granted` nodes through srun, with all of that node's share.
// `offered` has what the run is to take those shares for.
std::shared_ptr<Launcher> make_slurm_launcher(std::vector<NodeSpec> granted, LauncherStatus offered,
                                              std::vector<std::string> agent_command);

}  // namespace stretto
