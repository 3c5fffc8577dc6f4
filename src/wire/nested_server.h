// A run inside a trial has its fork server forked by the outer run's, which has done the imports.
// The Python that a driver keeps between its runs forks theirs in the same way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/fd.h"

namespace stretto {

// A worker command that starts with this word asks for that. Then come the outer agent's scratch
// folder, the process id of the trial, and the arguments for the new server.
constexpr std::string_view kNestedServer = "<nested>";

// What the new server would have been started with, were it a new program.
struct NestedStart {
  // The trial's process, which the new server does not outlive.
  std::int32_t host = 0;
  std::vector<std::string> arguments;
  // NAME=value.
  std::vector<std::string> environment;
  std::string directory;
};

struct NestedRequest {
  NestedStart start;
  // The new server's ends of its link to the inner agent, and of the pipe for what it prints.
  Fd link;
  Fd output;
};

void request_nested_server(const std::vector<std::string>& command,
                           const std::vector<std::string>& environment, Fd link, Fd output);

Fd listen_for_nested_requests(const std::string& scratch);
// Call it when the listener is readable.
std::optional<NestedRequest> receive_nested_request(int listener);

}  // namespace stretto
