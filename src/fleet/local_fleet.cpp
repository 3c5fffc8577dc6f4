#include "fleet/local_fleet.h"

#include "core/text.h"
#include "diagnose/findings.h"
#include "fleet/local_agent.h"

namespace stretto {
namespace {

// With no report between them.
constexpr int kMostAgentLosses = 5;

class LocalFleet final : public Fleet {
 public:
  LocalFleet(FleetHost host, FleetOptions options, NodeSpec spec)
      : host_(std::move(host)), options_(std::move(options)), spec_(std::move(spec)) {
    start_agent();
  }

  void deliver(double /*now*/) override {
    for (Message& message : std::exchange(inbox_, {})) on_message(std::move(message));
    if (agent_ && closed_) on_agent_lost();
  }

  void queue(NodeId node, Message message) override {
    if (node == node_) agent_->channel().queue(message);
  }

  bool flush() override {
    if (agent_) agent_->channel().flush();
    return false;
  }

  void dismiss() override {
    if (agent_) agent_->dismiss();
  }

 private:
  void start_agent() {
    closed_ = false;
    agent_ = std::make_unique<LocalAgent>(
        host_.loop, options_.agent_command, setup_for(spec_, host_.experiment, options_),
        options_.objects_fd, [this](Message&& message) { inbox_.push_back(std::move(message)); },
        [this] { closed_ = true; });
  }

  void on_message(Message message) {
    if (auto* ready = std::get_if<AgentReady>(&message)) {
      if (!node_) {
        node_ = static_cast<NodeId>(host_.experiment.cluster().node_count());
        host_.feed(NodeJoined{spec_});
        host_.feed(GpusOccupied{*node_, std::move(ready->occupied_gpus)});
      }
      if (!ready->cold_start_cause.empty()) host_.feed(cold_start(ready->cold_start_cause));
    } else if (auto* failed = std::get_if<AgentFailed>(&message)) {
      host_.feed(StopRun{Ending::nodes_lost, std::move(failed->cause)});
    } else if (auto* output = std::get_if<Output>(&message)) {
      host_.on_output(std::move(*output));
    } else if (node_) {
      if (std::holds_alternative<Report>(message)) losses_ = 0;
      host_.feed(Received{*node_, std::move(message)});
    }
  }

  void on_agent_lost() {
    const std::string cause = text("The agent on {} {}, and its trials' processes were ended.",
                                   spec_.hostname, agent_->stop());
    agent_.reset();
    if (const auto node = std::exchange(node_, std::nullopt)) host_.feed(NodeLost{*node, cause});
    if (++losses_ > kMostAgentLosses) {
      host_.feed(StopRun{Ending::nodes_lost,
                         text("{} That has happened {} times in a row.", cause, losses_)});
    } else {
      start_agent();
    }
  }

  FleetHost host_;
  FleetOptions options_;
  NodeSpec spec_;
  std::vector<Message> inbox_;
  std::optional<NodeId> node_;
  bool closed_ = false;
  int losses_ = 0;
  std::unique_ptr<LocalAgent> agent_;
};

}  // namespace

std::unique_ptr<Fleet> make_local_fleet(FleetHost host, FleetOptions options, NodeSpec node) {
  return std::make_unique<LocalFleet>(std::move(host), std::move(options), std::move(node));
}

}  // namespace stretto
