#pragma once

#include <map>
#include <optional>

#include "sim/world.h"

namespace stretto::sim {

// Stands for a node's agent, its workers and its link to the driver, from when it joins until it is
// lost or its driver ends.
class Machine {
 public:
  Machine(World& world, NodeId id) : world_(world), id_(id) {}

  // Takes a message from the driver.
  void post(Message message);

 private:
  struct Worker {
    Launch launch;
    std::int32_t pid = 0;
    double weights = 0;
    // Its last report, or where it resumed.
    std::uint64_t sequence = 0;
    double total_seconds = 0;
    std::uint64_t reports = 0;
    std::uint64_t serial = 0;
    double busy_seconds = 0;
    Step step;
    bool exiting = false;
    // The serial of the Reply that has told it to suspend, until it is woken.
    std::optional<std::uint64_t> suspension;
    bool is_frozen = false;
    // A rank whose code has ended, and which waits for its gang.
    std::optional<Ended> returned;

    ProcessId id() const { return {launch.attempt, launch.rank.index}; }
    bool is_rank() const { return launch.rank.world_size > 0; }
  };
  using Move = void (Machine::*)(Worker&);

  void receive(Message message);
  void send(Message message);
  void transmit(double& clear_at, Timeline::Action arrive);
  void break_link();

  void launch(Launch launch);
  void load(Worker& worker);
  void begin_step(Worker& worker);
  void finish_step(Worker& worker);
  void on_reply(Worker& worker, const Reply& reply);
  void obey(Worker& worker, Verdict verdict);
  void suspend(Worker& worker);
  void wake(Worker& worker, Verdict verdict);
  void evict(AttemptId attempt);
  void stage(const Worker& worker);
  void exit(Worker& worker, std::optional<double> busy_seconds, std::optional<Failure> failure);
  template <Move move>
  void after(double seconds, const Worker& worker);
  Worker* find(ProcessId process);
  template <typename Action>
  void for_each(AttemptId attempt, Action action);
  bool is_class(const Worker& worker) const;
  void finish(Worker& worker, std::optional<Failure> failure);

  World& world_;
  NodeId id_;
  std::map<ProcessId, Worker> workers_;
  // When the last message in each direction arrives. None may pass it.
  double up_clear_at_ = -1;
  double down_clear_at_ = -1;
  // When the driver learns that the link has broken, if it has.
  std::optional<double> lost_at_;
};

}  // namespace stretto::sim
