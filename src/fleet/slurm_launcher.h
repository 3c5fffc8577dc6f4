#pragma once

#include <memory>

#include "fleet/launcher.h"
#include "fleet/slurm_job.h"

namespace stretto {

// Starts an agent on each of the job's nodes through srun, with all of that node's share. `job` is
// as Slurm has granted it, and `offers` what the run is to take that for.
std::shared_ptr<Launcher> make_slurm_launcher(SlurmJob job, std::vector<NodeSpec> offers,
                                              std::vector<std::string> agent_command);

}  // namespace stretto
