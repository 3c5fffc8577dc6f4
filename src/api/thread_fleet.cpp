#include "api/thread_fleet.h"

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <map>
#include <thread>

#include "core/error.h"
#include "diagnose/classify.h"
#include "os/children.h"
#include "wire/channel.h"

namespace stretto {
namespace {

using Body = std::function<void(Session&, const Launch&)>;

std::optional<Failure> attempt(const Body& body, Session& session, const Launch& launch) {
  try {
    session.begin({.cleans_up = true});
    body(session, launch);
    return std::nullopt;
  } catch (const std::exception& error) {
    Failure failure{.type = boost::core::demangle(typeid(error).name()), .message = error.what()};
    failure.kind = classify_error(failure.type, failure.message);
    return failure;
  } catch (...) {
    return Failure{.message = "The trial threw something that is no std::exception."};
  }
}

class ThreadFleet final : public Fleet {
 public:
  ThreadFleet(FleetHost host, NodeSpec spec, Body body)
      : host_(std::move(host)), spec_(std::move(spec)), body_(std::move(body)) {}

  ~ThreadFleet() override {
    for (auto& [id, worker] : workers_) {
      worker.killed = true;
      // The answer to a report that is under way may never have been sent.
      worker.channel->send(Reply{id, worker.serial, Verdict::stop});
    }
    while (!std::ranges::all_of(workers_, [](const auto& entry) { return entry.second.finished; }))
      host_.loop.turn(1);
  }

  void deliver(double /*now*/) override {
    if (!node_) {
      node_ = static_cast<NodeId>(host_.run.cluster().node_count());
      host_.feed(NodeJoined{spec_});
    }
    for (Message& message : std::exchange(inbox_, {})) {
      if (const auto* ended = std::get_if<Ended>(&message)) workers_.erase(ended->attempt);
      host_.feed(Received{node_.value_or(NodeId{}), std::move(message)});
    }
  }

  void queue(NodeId /*node*/, Message message) override {
    if (const auto* launch = std::get_if<Launch>(&message)) {
      start(*launch);
    } else if (const auto* reply = std::get_if<Reply>(&message);
               reply != nullptr && workers_.contains(reply->attempt)) {
      workers_.at(reply->attempt).channel->send(message);
    } else if (const auto* kill = std::get_if<Kill>(&message);
               kill != nullptr && workers_.contains(kill->attempt)) {
      workers_.at(kill->attempt).killed = true;
    }
  }

  bool flush() override { return !inbox_.empty(); }
  void dismiss() override {}

 private:
  struct Worker {
    std::unique_ptr<Channel> channel;
    std::uint64_t serial = 0;
    bool killed = false;
    bool finished = false;
    // Last, so that it is joined before its channel closes.
    std::jthread thread;
  };

  void start(const Launch& launch) {
    FdPair link = make_socket_pair(SocketKind::stream);
    Worker& worker = workers_[launch.attempt];
    worker.channel = std::make_unique<Channel>(
        host_.loop, std::move(link.ours),
        [this, id = launch.attempt](Message&& message) { on_message(id, std::move(message)); },
        nullptr);
    worker.channel->send(launch);
    worker.thread = std::jthread([this, socket = std::move(link.theirs)]() mutable {
      Session session(std::move(socket));
      if (const auto own = session.await_launch())
        session.finish(attempt(body_, session, *own), false);
    });
    inbox_.emplace_back(Started{launch.attempt, own_pid()});
  }

  void on_message(AttemptId id, Message message) {
    Worker& worker = workers_.at(id);
    if (const auto* finished = std::get_if<Finished>(&message)) {
      worker.finished = true;
      inbox_.emplace_back(worker.killed ? Ended{id}
                                        : Ended{id, finished->busy_seconds, finished->failure});
    } else if (const auto* sent = std::get_if<ReportMessage>(&message)) {
      worker.serial = sent->serial;
      if (worker.killed) return worker.channel->send(Reply{id, worker.serial, Verdict::stop});
      inbox_.push_back(std::move(message));
    }
  }

  FleetHost host_;
  NodeSpec spec_;
  Body body_;
  std::optional<NodeId> node_;
  std::vector<Message> inbox_;
  std::map<AttemptId, Worker> workers_;
};

class ThreadPlatform final : public Platform {
 public:
  ThreadPlatform(NodeSpec node, Body body) : node_(std::move(node)), body_(std::move(body)) {}

  std::vector<NodeSpec> nodes() const override { return {node_}; }
  bool spans_machines() const override { return false; }
  std::optional<std::string> refusal(const Request& request) const override {
    return cluster_of({node_}).refusal(request, "Ask for fewer, or raise total_cpus.");
  }
  std::unique_ptr<Fleet> start_fleet(FleetHost host, FleetOptions /*options*/) const override {
    return std::make_unique<ThreadFleet>(std::move(host), node_, body_);
  }

 private:
  NodeSpec node_;
  Body body_;
};

}  // namespace

std::shared_ptr<Platform> make_thread_platform(NodeSpec node, Body body) {
  return std::make_shared<ThreadPlatform>(std::move(node), std::move(body));
}

}  // namespace stretto
