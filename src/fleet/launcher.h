// What a run needs of the system that owns a cluster's machines.
#pragma once

#include <string>
#include <vector>

#include "place/cluster.h"
#include "place/request.h"

namespace stretto {

struct AgentConnectInfo {
  // For the agent's program: where to dial.
  std::vector<std::string> arguments;
  // For its standard input.
  std::string secret;
};

// What the run could use now, running trials included.
struct Demand {
  Request request;
  std::uint64_t trials = 0;
};

struct LauncherStatus {
  // The nodes on which agents have been started, under the names that these will give.
  std::vector<NodeSpec> offers;
  // More may be added.
  bool grows = false;
  // No agent is left, and none will be started.
  bool over = false;
  // Its latest complaints.
  std::string said;
};

class Launcher {
 public:
  virtual ~Launcher() = default;

  // "Slurm job 12", "the Ray cluster".
  virtual std::string name() const = 0;
  virtual void start(const AgentConnectInfo& connect_info, const Demand& demand) = 0;
  // It does not wait.
  virtual LauncherStatus poll(const Demand& demand) = 0;
  // Ends the agents that are left, and gives the machines back.
  virtual void stop() = 0;
};

}  // namespace stretto
