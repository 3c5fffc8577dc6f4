#include "fleet/remote_fleet.h"

#include <algorithm>

#include "agent/gpus.h"
#include "core/error.h"
#include "diagnose/findings.h"
#include "journal/layout.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/secret.h"

namespace stretto {
namespace {

constexpr double kReviewSeconds = 0.25;
// A node counts as lost after this share of the timeout, which leaves time to notice.
constexpr double kLostShare = 0.9;
// The first nodes wait this long for the rest, so that a gang's place and size are not chosen
// on a part of the cluster, and one bad node does not get all the first trials.
constexpr double kGatherSeconds = 2;
constexpr double kDismissSeconds = 10;
// Whoever knocks could otherwise fill the journal.
constexpr std::size_t kMostRefusalsShown = 8;
// If the disk is slower than the network, this bounds the chunks in memory to 64 MiB.
constexpr std::size_t kMostHeldMessages = 256;
constexpr std::string_view kProbePrefix = "probe-";

// A node has what the launcher offers of it, and where that is a guess, what its agent has found.
// Slurm and Ray may name the node's GPUs; if they do not, it has its first ones.
NodeSpec spec_of(const NodeSpec& offer, const std::vector<std::string>& estimated,
                 const NodeSpec& found) {
  NodeSpec spec{found.hostname, found.address, offer.resources, found.gpu_names};
  if (spec.gpu_names.empty()) spec.gpu_names = offer.gpu_names;
  spec.gpu_names.resize(std::min(spec.gpu_names.size(), offer.gpu_names.size()));
  if (std::ranges::count(estimated, kGpu) > 0) {
    spec.gpu_names = found.gpu_names;
    spec.resources = larger_of(
        spec.resources, node_with("", {{std::string(kGpu), found.gpu_names.size()}}).resources);
  }
  for (Amount& amount : spec.resources.amounts) {
    if (std::ranges::count(estimated, amount.name) > 0)
      amount.units = found.resources.units(amount.name);
    if (amount.name == kGpu) amount.units = std::ssize(spec.gpu_names) * kWhole;
  }
  return spec;
}

void remove_probes(const std::string& folder) {
  const std::string directory = journal_directory(folder);
  for (const std::string& name : list_directory(directory)) {
    if (name.starts_with(kProbePrefix)) remove_tree(format("{}/{}", directory, name));
  }
}

bool is_down_and_empty(const RunState& run, NodeId node) {
  return !run.cluster().is_up(node) && run.running_on(node).empty();
}

}  // namespace

RemoteFleet::RemoteFleet(FleetHost host, FleetOptions options, std::string owner,
                         std::shared_ptr<Launcher> launcher, NodeTimeouts timeouts)
    : host_(std::move(host)),
      options_(std::move(options)),
      timeouts_(timeouts),
      owner_(std::move(owner)),
      probe_(format("{}/{}{}", journal_directory(host_.folder), kProbePrefix, make_secret())),
      wait_(host_, owner_, timeouts.wait_s),
      writes_(host_.loop, kMostHeldMessages),
      launcher_(host_.loop, std::move(launcher)) {
  raise_descriptor_limit();
  write_file(probe_, "");
  listener_ = std::make_unique<AgentListener>(
      host_.loop, get_env("STRETTO_LISTEN").value_or(""), make_secret(),
      AgentListener::Handlers{
          [this](Fd socket, TlsSession tls) { admit(std::move(socket), std::move(tls)); },
          [this](const std::string& address, const std::string& why) {
            refusals_.push_back(
                {.code = "agent-refused",
                 .subject = address,
                 .evidence = format("A connection from {} was refused: {}.", address, why),
                 .fix = "If that is one of the run's nodes, give it the driver's "
                        "release of Stretto. If not, nothing needs doing."});
          }});
  launcher_.start(listener_->connect_info(), demand_of(host_.run, options_));
}

RemoteFleet::~RemoteFleet() {
  // With the port closed, an agent does not take the end of its connection for an outage.
  listener_.reset();
  links_.clear();
  remove_probes(host_.folder);
}

void RemoteFleet::on_answer(LauncherThread::Answer answer) {
  status_ = std::move(answer.status);
  if (!std::exchange(has_status_, true)) next_review_ = 0;
  for (EarlyHello& early : std::exchange(early_hellos_, {})) {
    if (links_.contains(early.link)) on_hello(std::move(early), answer.asked_at);
  }
}

void RemoteFleet::admit(Fd socket, TlsSession tls) {
  const LinkId id = ++link_count_;
  NodeLink& link =
      links_
          .try_emplace(
              id, host_.loop, std::move(socket), std::move(tls),
              [this, id](Message&& message) { arrivals_.push_back({id, std::move(message)}); },
              [this, id] { arrivals_.push_back({id}); }, host_.folder, options_.objects_fd)
          .first->second;
  link.last_heard = steady_now();
  send(id, Greeting{host_.folder, probe_, timeouts_.silence_s});
}

void RemoteFleet::deliver(double now) {
  listener_->tidy();
  if (auto answer = launcher_.take_answer()) on_answer(*std::move(answer));
  writes_.deliver();
  for (Arrival& arrival : std::exchange(arrivals_, {})) {
    const auto found = links_.find(arrival.link);
    if (found == links_.end()) continue;
    NodeLink& link = found->second;
    link.last_heard = steady_now();
    const bool is_chunk = arrival.message && std::holds_alternative<FileChunk>(*arrival.message);
    if (is_chunk || link.held_messages > 0) {
      hold(link, std::move(arrival));
    } else {
      on_arrival(std::move(arrival));
    }
  }
  if (now >= next_review_) review(now);
  if (!ready_.empty()) join_ready_nodes(now);
}

// Chunks are written on another thread. A node's later messages pass through the same queue, so
// that a report is heard only once its files are there.
void RemoteFleet::hold(NodeLink& link, Arrival arrival) {
  FileChunk* chunk = arrival.message ? std::get_if<FileChunk>(&*arrival.message) : nullptr;
  std::optional<std::string> folder;
  if (chunk != nullptr) {
    folder = folder_for(chunk->owner);
    if (!folder) return;
  }
  ++link.held_messages;
  writes_.submit([this, folder, arrival = std::move(arrival)]() mutable -> Background::Answer {
    if (folder) store_chunk(std::get<FileChunk>(*std::exchange(arrival.message, {})), *folder);
    return [this, was_chunk = folder.has_value(), arrival = std::move(arrival)] {
      const auto found = links_.find(arrival.link);
      if (found == links_.end()) return;
      --found->second.held_messages;
      if (!was_chunk) on_arrival(arrival);
    };
  });
}

void RemoteFleet::on_arrival(Arrival arrival) {
  if (!arrival.message) return lose(arrival.link, "closed its connection");
  on_message(arrival.link, links_.at(arrival.link), *std::move(arrival.message));
}

void RemoteFleet::on_message(LinkId id, NodeLink& link, Message message) {
  if (auto* hello = std::get_if<Hello>(&message)) {
    on_hello({id, std::move(*hello), steady_now()}, 0);
  } else if (auto* ready = std::get_if<AgentReady>(&message)) {
    if (!std::exchange(link.ready, true)) ready_.push_back(id);
    link.occupied_gpus = std::move(ready->occupied_gpus);
    if (!ready->cold_start_cause.empty()) host_.feed(cold_start(ready->cold_start_cause));
  } else if (auto* failed = std::get_if<AgentFailed>(&message)) {
    last_failure_ = format("{}: {}", link.name, failed->cause);
    host_.feed(Finding{
        .code = "bad-node",
        .subject = link.name,
        .evidence = format("The agent on {} cannot work, so the node is set aside.", link.name),
        .fix = "Check that node's Python, packages and free space in TMPDIR.",
        .details = failed->cause});
    set_aside(id, last_failure_);
  } else if (std::holds_alternative<Warned>(message)) {
    host_.feed(StopRun{Ending::interrupted, std::string(kOutOfTime)});
  } else if (auto* output = std::get_if<Output>(&message)) {
    host_.on_output(std::move(*output));
  } else if (const auto* beat = std::get_if<Heartbeat>(&message)) {
    if (beat->fork_server_froze) host_.feed(process_frozen("The fork server on " + link.name));
  } else if (const auto* asked = std::get_if<FetchWhole>(&message)) {
    if (const auto folder = folder_for(asked->attempt)) link.answer(*asked, *folder);
    unflushed_.insert(id);
  } else if (link.node) {
    host_.feed(Received{*link.node, std::move(message)});
  }
}

// A node is unknown only if a status from after its greeting lacks it.
void RemoteFleet::on_hello(EarlyHello greeted, double status_time) {
  const LinkId id = greeted.link;
  const Hello& hello = greeted.hello;
  const auto offer = std::ranges::find(status_.offers, hello.name, &NodeSpec::hostname);
  if (offer == status_.offers.end() && status_time < greeted.came_at) {
    early_hellos_.push_back(std::move(greeted));
    return launcher_.ask(demand_of(host_.run, options_));
  }
  if (offer == status_.offers.end() || set_aside_.contains(hello.name)) return set_aside(id, "");
  const auto earlier =
      std::ranges::find_if(links_, [&](const auto& it) { return it.second.name == hello.name; });
  if (earlier != links_.end()) lose(earlier->first, "has started again");
  if (!heard_from_.insert(hello.name).second) host_.notice(format("{} is back.", hello.name));
  NodeLink& link = links_.at(id);
  link.name = hello.name;
  link.spec =
      with_chosen_gpus(spec_of(*offer, status_.estimated, hello.node), options_.worker_environment);
  link.shares_storage = hello.shares_storage;
  if (!link.shares_storage && !std::exchange(told_of_unshared_, true)) {
    host_.notice(format("{} does not see {}, so checkpoints travel through its agent.", link.name,
                        host_.folder));
  }
  send(id, setup_for(link.spec, host_.run, options_));
}

std::optional<std::string> RemoteFleet::folder_for(std::optional<AttemptId> attempt) const {
  if (!attempt || !host_.run.running().contains(attempt->trial)) return std::nullopt;
  const Trial& trial = host_.run.trial(attempt->trial);
  if (trial.attempt() != attempt) return std::nullopt;
  return trial.path_in(host_.folder);
}

void RemoteFleet::set_aside(LinkId id, const std::string& cause) {
  NodeLink& link = links_.at(id);
  set_aside_.insert(link.name);
  link.send(Dismiss{});
  link.flush();
  drop(id, cause);
}

void RemoteFleet::lose(LinkId id, std::string_view how) {
  const NodeLink& link = links_.at(id);
  const std::string cause = format("The agent on {} {}.", link.name, how);
  if (link.node) {
    host_.feed(Finding{
        .code = "node-lost",
        .subject = link.name,
        .evidence = cause + " Its trials go on elsewhere, from their checkpoints.",
        .fix = format("If it comes back, it is used again. For a node that only stalls, raise {}.",
                      setting_name("node_timeout_s", "..."))});
  }
  drop(id, cause);
}

void RemoteFleet::drop(LinkId id, const std::string& cause) {
  const std::optional<NodeId> node = links_.at(id).node;
  links_.erase(id);
  unflushed_.erase(id);
  std::erase(ready_, id);
  if (!node) return;
  by_node_.erase(*node);
  host_.feed(NodeLost{*node, cause});
}

void RemoteFleet::join_ready_nodes(double now) {
  if (!first_ready_at_) first_ready_at_ = now;
  const bool all_here =
      ready_.size() + by_node_.size() + set_aside_.size() >= status_.offers.size();
  if (!all_here && now < *first_ready_at_ + kGatherSeconds) return;
  const bool first = by_node_.empty();
  std::ranges::sort(ready_, {}, [&](LinkId id) { return links_.at(id).name; });
  for (const LinkId id : std::exchange(ready_, {})) {
    NodeLink& link = links_.at(id);
    link.node = static_cast<NodeId>(host_.run.cluster().node_count());
    by_node_.emplace(*link.node, id);
    host_.feed(NodeJoined{link.spec});
    host_.feed(GpusOccupied{*link.node, link.occupied_gpus});
  }
  // Once more for nodes that were late, but not for each of them.
  if (first || all_here) {
    host_.notice(format("Using {} of {}: {}.",
                        count_of(static_cast<double>(by_node_.size()), "node"), owner_,
                        describe(host_.run.cluster().total())));
  }
}

void RemoteFleet::review(double now) {
  next_review_ = now + kReviewSeconds;
  for (Finding& refusal : std::exchange(refusals_, {})) {
    const auto shown = std::ranges::count(host_.run.findings(), refusal.code, &Finding::code);
    if (std::cmp_less(shown, kMostRefusalsShown)) host_.feed(std::move(refusal));
  }
  for (auto next = links_.begin(); next != links_.end();) {
    auto& [id, link] = *next++;
    if (link.node && is_down_and_empty(host_.run, *link.node)) {
      set_aside(id, "");
    } else if (const double silent = steady_now() - link.last_heard;
               silent > timeouts_.silence_s * kLostShare && link.held_messages == 0) {
      // It may be this side that was held up.
      link.drain();
      if (std::ranges::count(arrivals_, id, &Arrival::link) == 0)
        lose(id, format("has not answered for {}", duration_text(silent)));
    }
  }
  const Demand demand = demand_of(host_.run, options_);
  launcher_.ask(demand);
  if (!has_status_) return wait_.await_launcher(now);
  LauncherStatus open = status_;
  std::erase_if(open.offers,
                [&](const NodeSpec& offer) { return set_aside_.contains(offer.hostname); });
  open.said += last_failure_;
  std::vector<std::string> absent;
  for (const NodeSpec& offer : open.offers) {
    if (!heard_from_.contains(offer.hostname)) absent.push_back(offer.hostname);
  }
  wait_.review(now, demand.request, open, absent);
}

void RemoteFleet::send(LinkId id, Message message) {
  links_.at(id).send(std::move(message));
  unflushed_.insert(id);
}

void RemoteFleet::queue(NodeId node, Message message) {
  if (const auto found = by_node_.find(node); found != by_node_.end())
    send(found->second, std::move(message));
}

bool RemoteFleet::flush() {
  bool more = false;
  std::erase_if(unflushed_, [&](LinkId id) {
    NodeLink& link = links_.at(id);
    more = link.flush() || more;
    return !link.has_unsent_files();
  });
  return more;
}

void RemoteFleet::dismiss() {
  listener_.reset();
  for (const auto& [id, link] : links_) send(id, Dismiss{});
  flush();
  const double deadline = steady_now() + kDismissSeconds;
  while (!links_.empty() && steady_now() < deadline) {
    for (const Arrival& arrival : std::exchange(arrivals_, {})) {
      if (!arrival.message) links_.erase(arrival.link);
    }
    if (!links_.empty()) host_.loop.turn(kReviewSeconds);
  }
}

bool RemoteFleet::shares_storage(NodeId node) const {
  const auto found = by_node_.find(node);
  return found != by_node_.end() && links_.at(found->second).shares_storage;
}

}  // namespace stretto
