#include "agent/agent.h"

#include <algorithm>
#include <cstdlib>

#include "agent/gpus.h"
#include "agent/probe.h"
#include "core/error.h"
#include "core/overloaded.h"
#include "journal/layout.h"
#include "os/files.h"
#include "os/network.h"
#include "os/process.h"
#include "program/runner.h"

namespace stretto {
namespace {

// As shares of the timeout. An agent gives up before its controller does, so that its trials are
// gone by the time that they start elsewhere.
constexpr double kBeatShare = 0.1;
constexpr double kGiveUpShare = 0.7;
constexpr double kLocalBeatSeconds = 1;

// The one that leads to the controller. Beside the controller that could be any, so the best.
Interface outward_interface(int socket) {
  const std::vector<Interface> all = interfaces_by_preference();
  const std::string used = local_address(socket);
  const auto found = std::ranges::find(all, used, &Interface::address);
  return found == all.end() || used == peer_address(socket) ? all.front() : *found;
}

}  // namespace

Agent::Agent(Fd socket, std::optional<RemoteStart> remote)
    : remote_(std::move(remote)),
      channel_(
          loop_, std::move(socket), [this](Message&& message) { on_message(std::move(message)); },
          [this] { exit_status_ = remote_ && !dismissed_ ? kControllerLost : 0; },
          remote_ ? std::optional(std::move(remote_->tls)) : std::nullopt),
      scratch_(remote_ ? remote_->scratch : "") {
  adopt_orphans();
  loop_.on_signal(Signal::terminate, [this] { exit_status_ = 0; });
  if (remote_) loop_.on_signal(Signal::user1, [this] { controller_.queue(Warned{}); });
  // The socket's end does not show the driver's death if the driver has forked.
  signal_at_parents_death(Signal::terminate);
}

void Agent::run() {
  try {
    for (bool busy = false;
         !exit_status_ && (!dismissed_ || (supervisor_ && supervisor_->has_used_workers()));) {
      loop_.turn(busy ? 0 : 60);
      busy = controller_.flush();
    }
  } catch (const std::exception& error) {
    channel_.send(AgentFailed{error.what()});
  }
  if (supervisor_) supervisor_->end_kept_processes();
  kill_descendants();
  if (!scratch_.empty()) remove_tree(scratch_);
  // An inspection may be under way, and is not worth waiting for.
  std::_Exit(exit_status_.value_or(0));
}

void Agent::on_message(Message message) {
  std::visit(Overloaded{
                 [&](Greeting& greeting) { on_greeting(greeting); },
                 [&](FileChunk& chunk) { store_chunk(chunk, scratch_, kObjectsFd); },
                 [&](Setup& setup) { on_setup(std::move(setup)); },
                 [&](Dismiss&) {
                   if (supervisor_) supervisor_->dismiss_used_workers();
                   dismissed_ = true;
                 },
                 [&](auto&) {
                   if (supervisor_) on_attempt_message(*supervisor_, message);
                 },
             },
             message);
}

void Agent::on_attempt_message(Supervisor& supervisor, Message& message) {
  const auto pass_on = [&](AttemptId attempt) { supervisor.pass_on(attempt, message); };
  std::visit(Overloaded{
                 [&](Launch& launch) {
                   controller_.localise(launch);
                   supervisor.launch(std::move(launch));
                 },
                 [&](Reply& reply) {
                   controller_.on_reply(reply);
                   pass_on(reply.attempt);
                 },
                 [&](Lent& lent) {
                   lent.node_timeout_s = timeout_s_;
                   pass_on(lent.attempt);
                 },
                 [&](FetchWhole& whole) {
                   whole.path = format("{}/{}", scratch_, whole.path);
                   pass_on(whole.attempt);
                 },
                 [&](Rendezvous& meeting) { pass_on(meeting.attempt); },
                 [&](Gather& gather) { pass_on(gather.attempt); },
                 [&](Wake& wake) { pass_on(wake.attempt); },
                 [&](StartAgent& order) { supervisor.lent_agents().start(std::move(order)); },
                 [&](EndAgent& order) { supervisor.lent_agents().end(order.attempt); },
                 [&](Kill& kill) { supervisor.kill(kill.attempt); },
                 [&](Inspect& request) { supervisor.inspect(request); },
                 [](auto&) {},
             },
             message);
}

void Agent::on_greeting(const Greeting& greeting) {
  if (!remote_) return;
  refresh_directory(journal_directory(greeting.folder));
  const bool shared = may_write(greeting.probe);
  const Interface outward = outward_interface(channel_.fd());
  // A run inside a trial listens on the network of this one, at a port of its own.
  node_variables_ = {"STRETTO_INTERFACE=" + outward.name,
                     "STRETTO_LISTEN=" + host_and_port(local_address(channel_.fd()), 0)};
  if (!shared)
    node_variables_.push_back("STRETTO_STAND_IN=" +
                              controller_.stand_in_for(greeting.folder, scratch_));
  NodeSpec node = probe_node({.gpus = 0});
  node.address = outward.address;
  node.gpu_names = assigned_gpus();
  controller_.queue(Hello{remote_->name, std::move(node), shared});
  timeout_s_ = greeting.timeout_s;
  beat();
}

void Agent::on_setup(Setup setup) {
  require(setup.release == STRETTO_VERSION,
          "The driver is Stretto {} and the agent is {}. Reinstall the package.", setup.release,
          STRETTO_VERSION);
  if (remote_) {
    setup.scratch = scratch_;
    setup.environment.insert(setup.environment.end(), node_variables_.begin(),
                             node_variables_.end());
    if (!remote_->python.empty() && setup.worker_command.at(0) != kOwnExecutable)
      setup.worker_command.at(0) = remote_->python;
  }
  scratch_ = setup.scratch;
  supervisor_.emplace(loop_, controller_, std::move(setup));
  if (!remote_) loop_.after(kLocalBeatSeconds, [this] { beat(); });
}

// The controller sends no beats: a slow callback may hold it up, and its kernel answers for it.
void Agent::beat() {
  if (remote_ && unanswered_seconds(channel_.fd()) >= timeout_s_ * kGiveUpShare)
    exit_status_ = kControllerLost;
  if (supervisor_ && !dismissed_) supervisor_->renew_spares();
  controller_.queue(Heartbeat{supervisor_ && supervisor_->mend_frozen_fork_server()});
  loop_.after(remote_ ? timeout_s_ * kBeatShare : kLocalBeatSeconds, [this] { beat(); });
}

}  // namespace stretto
