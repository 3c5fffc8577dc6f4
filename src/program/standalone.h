// The Python files of python/stretto/_standalone, which the command carries.
#pragma once

#include <string>
#include <vector>

namespace stretto {

void write_standalone_package(const std::string& folder);

// For a sweep file's program: writes the file that connects wandb to the trial.
void write_wandb_bridge(const std::string& scratch);
// Makes any Python with these variables load that file.
void load_wandb_bridge(std::vector<std::string>& variables, const std::string& scratch);

}  // namespace stretto
