#pragma once

#include <functional>
#include <string>

#include "engine/protocol.h"
#include "os/event_loop.h"
#include "state/run_state.h"

namespace stretto {

struct FleetOptions {
  // The program and whatever arguments make it an agent.
  std::vector<std::string> agent_command;
  std::vector<std::string> worker_command;
  // NAME=value.
  std::vector<std::string> worker_environment;
  // The front end's shared memory, which every worker can read.
  int objects_fd = -1;
  bool reuse_workers = false;
  // False if trials may come to need more than the run's request.
  bool needs_are_known = true;
  // As in Setup.
  std::vector<std::string> kept_command;
};

// What a fleet has of its controller.
struct FleetHost {
  EventLoop& loop;
  const RunState& run;
  std::string folder;
  std::function<void(Event)> feed;
  std::function<void(Output)> on_output;
  std::function<void(const std::string&)> notice;
};

// A run's agents. Once it is destroyed, none of their processes is left.
class Fleet {
 public:
  virtual ~Fleet() = default;

  // Feeds the controller what has come, outside the event loop's handlers.
  virtual void deliver(double now) = 0;
  // To a node that has gone, nothing is sent.
  virtual void queue(NodeId node, Message message) = 0;
  // Returns true if more could be sent at once.
  virtual bool flush() = 0;
  // Call it before sleeping. Returns true if something has come that will wake nobody.
  virtual bool wait_briefly() { return false; }
  // Lets idle workers run their exit handlers, and waits for that.
  virtual void dismiss() = 0;
  // Whether the node's trials write to the run's folder themselves.
  virtual bool shares_storage(NodeId /*node*/) const { return true; }
};

Cluster cluster_of(const std::vector<NodeSpec>& nodes);
Setup setup_for(const NodeSpec& node, const RunState& run, const FleetOptions& options);

}  // namespace stretto
