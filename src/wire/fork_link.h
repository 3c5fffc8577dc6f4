// Between an agent and its fork server: fixed-size packets, which can carry descriptors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "os/fd.h"

namespace stretto {

// A worker's ends of its connections to the agent.
struct WorkerEnds {
  Fd socket;
  Fd out;
  Fd err;
};

// The fork server exits with this status if what it preloaded has made forking unsafe.
constexpr int kUnsafeToFork = 75;

struct ForkNews {
  // One `forked` or `refused` answers each request, in order.
  enum class Kind : std::uint8_t {
    ready,
    forked,
    refused,
    // A worker or a nested server has ended.
    exited,
    // A fork server has been forked for a run inside a trial; see nested_server.h.
    nested,
    // To that run's agent, from the outer server: the nested server has ended.
    lost,
    // It is preloading more, and may take long over its next answer.
    importing
  };

  Kind kind = Kind::ready;
  std::int32_t pid = 0;
  // A wait status; errno if refused; the trial's process id if nested.
  std::int32_t status = 0;
};

// Trials add a line to this file for each module that they had to import themselves. The fork
// server preloads those before its next fork.
std::string imports_path(const std::string& scratch);

// A peer that is gone shows on the receiving side, so sending does not report it.
void send_fork_request(int socket, const WorkerEnds& ends);
void send_fork_news(int socket, ForkNews news);
// Blocks. None once the agent is gone.
std::optional<WorkerEnds> receive_fork_request(int socket);

}  // namespace stretto
