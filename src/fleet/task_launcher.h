// Without srun, as in a container, the tasks of a Slurm step are its agents. They learn where to
// connect from a file that only their user can read.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fleet/launcher.h"

namespace stretto {

// For the first task. From the first call on, the others stay for as long as this process lives.
void lead_tasks();
std::shared_ptr<Launcher> make_task_launcher(LauncherStatus offered,
                                             std::vector<std::string> agent_command);
// For the others. It serves each of the first task's runs, and returns once that has ended.
void serve_first_task(const std::vector<std::string>& agent_command, double wait_s);

}  // namespace stretto
