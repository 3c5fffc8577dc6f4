#pragma once

#include <memory>

#include "fleet/launcher.h"
#include "fleet/slurm_job.h"

namespace stretto {

// Starts an agent on each of the job's nodes through srun, with all of that node's share.
// `offered` has what the run is to take those shares for.
std::shared_ptr<Launcher> make_slurm_launcher(SlurmJob job, LauncherStatus offered,
                                              std::vector<std::string> agent_command);

}  // namespace stretto
