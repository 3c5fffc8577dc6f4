// Finds runs in a storage folder, and by their names.
#pragma once

#include <string>

#include "cli/arguments.h"

namespace stretto {

// The absolute folder that the word names. An empty one is where runs go by default.
std::string storage_named(const std::string& word);
// Whether the folder has a journal. One that cannot be read counts, so that its error is shown.
bool holds_run(const std::string& folder);

}  // namespace stretto
