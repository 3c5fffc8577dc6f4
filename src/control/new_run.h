// What the command and the C++ API do to start a run.
#pragma once

#include <optional>
#include <string>

#include "journal/settings.h"
#include "view/console.h"

namespace stretto {

// With fresh ids and seeds, 1 CPU a trial, and no parameters.
Settings new_settings();
// Population based training changes every searched parameter, unless it has been told which.
void default_mutations(Settings& settings);
// Absolute. An empty storage is ~/ray_results, and an empty name has the trainable's and the date.
std::string folder_for_run(std::string storage, const std::string& name,
                           const std::string& trainable);
// Writes to the standard streams, with a live view if that is a terminal.
// It has the date and a random ending, since runs start in the same second, on several machines.
std::string default_run_name(const std::string& trainable);

ConsoleOptions standard_console(bool quiet);

}  // namespace stretto
