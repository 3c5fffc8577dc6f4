#include "fleet/local_fleet.h"

#include "core/text.h"
#include "diagnose/findings.h"
#include "fleet/local_agent.h"
#include "os/process.h"
#include "wire/direct_link.h"

namespace stretto {
namespace {

// The agent may be lost this often with no report in between.
constexpr int kMostAgentLosses = 5;
// The agent beats once a second. A machine that is short of memory stalls too, and replacing the
// agent costs its trials' progress, so that comes late.
constexpr double kSilenceToSay = 10;
constexpr double kSilenceToReplace = 60;
constexpr double kLookSeconds = 1;

class LocalFleet final : public Fleet {
 public:
  LocalFleet(FleetHost host, FleetOptions options, NodeSpec spec)
      : host_(std::move(host)), options_(std::move(options)), spec_(std::move(spec)) {
    start_agent();
  }

  void deliver(double now) override {
    if (std::exchange(has_spoken_, false)) {
      silent_looks_ = 0;
      is_awaited_ = false;
    }
    for (Message& message : inbox_) on_message(std::move(message));
    inbox_.clear();
    if (agent_ && !closed_ && now >= next_look_) look_at_agent(now);
    if (agent_ && closed_) on_agent_lost();
  }

  void queue(NodeId node, Message message) override {
    if (std::holds_alternative<Kill>(message)) is_awaited_ = true;
    if (node != node_) return;
    if (auto* launch = std::get_if<Launch>(&message)) launch->direct_folder = agent_->scratch();
    if (const auto* reply = std::get_if<Reply>(&message);
        reply == nullptr || !direct_->answer(*reply))
      agent_->channel().queue(message);
  }

  bool flush() override {
    if (agent_) agent_->channel().flush();
    return false;
  }

  bool wait_briefly() override { return direct_->wait_briefly(); }

  void dismiss() override {
    if (agent_) agent_->dismiss();
  }

 private:
  void start_agent() {
    closed_ = false;
    silent_looks_ = 0;
    agent_ = std::make_unique<LocalAgent>(
        host_.loop, options_.agent_command, setup_for(spec_, host_.run, options_),
        options_.objects_fd,
        [this](Message&& message) {
          has_spoken_ = true;
          inbox_.push_back(std::move(message));
        },
        [this] { closed_ = true; });
    direct_ = std::make_unique<DirectLinks>(
        host_.loop, agent_->scratch(),
        [this](Message&& report) { inbox_.push_back(std::move(report)); });
  }

  // Looks are counted, and not seconds, since it may be the driver that was held up.
  void look_at_agent(double now) {
    next_look_ = now + kLookSeconds;
    const double silence = ++silent_looks_ * kLookSeconds;
    if (wake_if_stopped(agent_->pid()) || silence > kSilenceToSay)
      host_.feed(process_frozen("The agent on " + spec_.hostname));
    // A budget or a time-out has passed, and must not wait for it any longer.
    if (silence > (is_awaited_ ? kSilenceToSay : kSilenceToReplace)) closed_ = true;
  }

  void on_message(Message message) {
    if (auto* ready = std::get_if<AgentReady>(&message)) {
      if (!node_) {
        node_ = static_cast<NodeId>(host_.run.cluster().node_count());
        host_.feed(NodeJoined{spec_});
        host_.feed(GpusOccupied{*node_, std::move(ready->occupied_gpus)});
      }
      if (!ready->cold_start_cause.empty()) host_.feed(cold_start(ready->cold_start_cause));
    } else if (auto* failed = std::get_if<AgentFailed>(&message)) {
      host_.feed(StopRun{Ending::nodes_lost, std::move(failed->cause)});
    } else if (const auto* beat = std::get_if<Heartbeat>(&message)) {
      if (beat->fork_server_froze)
        host_.feed(process_frozen("The fork server on " + spec_.hostname));
    } else if (auto* output = std::get_if<Output>(&message)) {
      host_.on_output(std::move(*output));
    } else if (node_) {
      if (std::holds_alternative<ReportMessage>(message)) losses_ = 0;
      host_.feed(Received{*node_, std::move(message)});
    }
  }

  void on_agent_lost() {
    const std::string cause = format("The agent on {} {}, and its trials' processes were ended.",
                                     spec_.hostname, agent_->stop());
    agent_.reset();
    if (const auto node = std::exchange(node_, std::nullopt)) host_.feed(NodeLost{*node, cause});
    if (++losses_ > kMostAgentLosses) {
      host_.feed(StopRun{Ending::nodes_lost,
                         format("{} That has happened {} times in a row.", cause, losses_)});
    } else {
      start_agent();
    }
  }

  FleetHost host_;
  FleetOptions options_;
  NodeSpec spec_;
  std::vector<Message> inbox_;
  std::optional<NodeId> node_;
  bool has_spoken_ = false;
  bool closed_ = false;
  int losses_ = 0;
  double next_look_ = 0;
  int silent_looks_ = 0;
  // It has been told to kill a trial since it was last heard.
  bool is_awaited_ = false;
  std::unique_ptr<DirectLinks> direct_;
  std::unique_ptr<LocalAgent> agent_;
};

}  // namespace

std::unique_ptr<Fleet> make_local_fleet(FleetHost host, FleetOptions options, NodeSpec node) {
  return std::make_unique<LocalFleet>(std::move(host), std::move(options), std::move(node));
}

}  // namespace stretto
