#pragma once

#include <string_view>

namespace stretto {

// After kOwnExecutable in a worker command, this makes the agent's program call serve_programs().
constexpr std::string_view kWorkerFlag = "--worker";

// A fork server whose workers run the program that is encoded in the agent's shared memory.
[[noreturn]] void serve_programs();

}  // namespace stretto
