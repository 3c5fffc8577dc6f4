#pragma once

#include "cli/document.h"
#include "program/program.h"

namespace stretto {

// A sweep file's `program` and `command`. Macros that depend on the trial or may hold a secret
// stay.
void read_command(const Node& file, Program& program);

}  // namespace stretto
