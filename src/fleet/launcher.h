// What a run needs of the system that owns a cluster's machines.
#pragma once

#include <string>
#include <vector>

#include "place/cluster.h"
#include "place/request.h"

namespace stretto {

struct AgentConnectInfo {
  // These tell the agent's program where to connect.
  std::vector<std::string> arguments;
  // The agent reads it from standard input.
  std::string secret;
};

// What the run could use now, running trials included.
struct Demand {
  Request request;
  std::uint64_t trials = 0;
  // False if trials may come to need more than `request`.
  bool is_known = true;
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
  // The resources whose offered amounts are guesses. What an agent says it has replaces them.
  std::vector<std::string> estimated;
};

struct NodeTimeouts {
  // A node that dies or is cut off is noticed within this time.
  double silence_s = 10;
  // How long a trial waits for a node that can hold it.
  double wait_s = 600;
};

// It is called on one thread, which is not the controller's, so its calls may be slow.
class Launcher {
 public:
  virtual ~Launcher() = default;

  virtual void start(const AgentConnectInfo& connect_info) = 0;
  virtual LauncherStatus poll(const Demand& demand) = 0;
  // Ends the agents that are left, and gives the machines back. It is called even if start() threw.
  virtual void stop() = 0;
};

}  // namespace stretto
