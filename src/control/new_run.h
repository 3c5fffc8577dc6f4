// What the command and the C++ API do to start a run.
#pragma once

#include <optional>
#include <string>

#include "journal/settings.h"
#include "view/console.h"

namespace stretto {

// What the ids of a run's trials begin with.
std::string new_id_prefix();
// With fresh ids and seeds, the searcher "auto", 1 CPU a trial, and no parameters.
Settings new_settings();
// Population based training changes every searched parameter, unless it has been told which.
void default_mutations(Settings& settings);
// Writes to the standard streams, with a live view if that is a terminal.
ConsoleOptions standard_console(bool quiet);

}  // namespace stretto
