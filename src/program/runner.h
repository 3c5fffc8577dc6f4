#pragma once

#include <string_view>

#include "os/fd.h"
#include "program/program.h"

namespace stretto {

// After kOwnExecutable in a worker command, this makes the agent's program call serve_programs().
constexpr std::string_view kWorkerFlag = "--worker";

// A fork server whose workers run the program that is encoded in the agent's shared memory.
[[noreturn]] void serve_programs();

// Runs the one attempt that is launched over the socket, with this process's standard input and its
// Ctrl-C. Returns whether a debugger spoke in the output, from where on no line counted as a
// report.
bool run_in_foreground(Program program, Fd socket);

}  // namespace stretto
