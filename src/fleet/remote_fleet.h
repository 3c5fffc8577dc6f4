#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "fleet/agent_listener.h"
#include "fleet/fleet.h"
#include "fleet/launcher_thread.h"
#include "fleet/node_link.h"
#include "fleet/node_wait.h"
#include "os/background.h"

namespace stretto {

// Agents that a launcher starts on other machines, and that dial in. One that comes back after it
// was lost is a new node to the engine, so nothing of its earlier life counts.
class RemoteFleet final : public Fleet {
 public:
  // `owner` is whose machines they are: "Slurm job 12", "the Ray cluster".
  RemoteFleet(FleetHost host, FleetOptions options, std::string owner,
              std::shared_ptr<Launcher> launcher, NodeTimeouts timeouts);
  ~RemoteFleet() override;

  void deliver(double now) override;
  void queue(NodeId node, Message message) override;
  bool flush() override;
  void dismiss() override;
  bool shares_storage(NodeId node) const override;

 private:
  using LinkId = std::uint64_t;
  struct Arrival {
    LinkId link = 0;
    // It is empty when the connection has closed.
    std::optional<Message> message;
  };

  // An agent can greet before the launcher has told of its node.
  struct EarlyHello {
    LinkId link = 0;
    Hello hello;
    double came_at = 0;
  };

  void on_answer(LauncherThread::Answer answer);
  void admit(Fd socket, TlsSession tls);
  void on_arrival(Arrival arrival);
  void hold(NodeLink& link, Arrival arrival);
  void on_message(LinkId id, NodeLink& link, Message message);
  void on_hello(EarlyHello greeted, double status_time);
  // Returns nothing if the attempt is over.
  std::optional<std::string> folder_for(std::optional<AttemptId> attempt) const;
  void set_aside(LinkId id, const std::string& cause);
  void lose(LinkId id, std::string_view how);
  void drop(LinkId id, const std::string& cause);
  void join_ready_nodes(double now);
  void review(double now);
  void send(LinkId id, Message message);

  FleetHost host_;
  FleetOptions options_;
  NodeTimeouts timeouts_;
  std::string owner_;
  std::string probe_;
  std::unique_ptr<AgentListener> listener_;
  NodeWait wait_;
  LauncherStatus status_;
  bool has_status_ = false;
  std::vector<EarlyHello> early_hellos_;

  LinkId link_count_ = 0;
  std::map<LinkId, NodeLink> links_;
  std::map<NodeId, LinkId> by_node_;
  std::set<LinkId> unflushed_;
  std::vector<Arrival> arrivals_;
  std::vector<Finding> refusals_;
  // It holds the nodes' names.
  std::set<std::string> heard_from_;
  std::set<std::string> set_aside_;
  std::string last_failure_;

  // Links that are ready and that the engine does not know of yet.
  std::vector<LinkId> ready_;
  std::optional<double> first_ready_at_;
  double next_review_ = 0;
  bool told_of_unshared_ = false;
  Background writes_;
  LauncherThread launcher_;
};

}  // namespace stretto
