#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stretto {

// A command that starts Python, directly or by a script's first line.
struct PythonCommand {
  // With its own options.
  std::vector<std::string> interpreter;
  // A script, or "-m" or "-c" and its value; then the arguments. Empty if there is nothing to run.
  std::vector<std::string> target;
};

// A relative path is looked for in the working directory.
std::optional<PythonCommand> python_command_in(const std::vector<std::string>& command);

}  // namespace stretto
