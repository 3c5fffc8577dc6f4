#pragma once

#include <string_view>

namespace stretto {

// As a worker command, these make an agent start its own executable to call serve_programs().
constexpr std::string_view kOwnExecutable = "/proc/self/exe";
constexpr std::string_view kWorkerFlag = "--worker";

// A fork server whose workers run the program that is encoded in the agent's shared memory.
[[noreturn]] void serve_programs();

}  // namespace stretto
