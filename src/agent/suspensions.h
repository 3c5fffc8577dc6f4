#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <unordered_set>

#include "agent/controller_link.h"
#include "agent/monitor.h"
#include "os/cgroup.h"
#include "os/task_thread.h"

namespace stretto {

// Keeps a node's suspended attempts stopped, and within their memory budget. It evicts them by
// itself, since memory can run out sooner than a busy driver would answer.
class Suspensions {
 public:
  struct Handlers {
    // An attempt has not ended in the time that it was given.
    std::function<void(AttemptId)> on_overdue;
    std::function<void(const std::vector<Pid>&)> on_frozen;
  };

  Suspensions(EventLoop& loop, ControllerLink& controller, Workers& workers,
              const MemoryGauge& memory, std::optional<double> limit, Handlers handlers);

  // It answers the controller with a Suspended.
  void on_waiting(WorkerProcess& worker, const Waiting& waiting);
  // Call it once the Wake has been passed on to the workers.
  void on_wake(const Wake& wake);
  // Lets the attempt go on at once, to its end, so that a signal can reach it.
  void on_kill(AttemptId attempt);
  // Call it before the worker's Ended is sent.
  void on_task_ended(const WorkerProcess& worker, AttemptId attempt);
  // Kills the least promising attempt, if there is one, since no process can be started.
  bool make_room_for_a_process();

  bool is_frozen(Pid pid) const { return frozen_.contains(pid); }

 private:
  enum class Stage : std::uint8_t { suspended, to_release, releasing, killed };
  struct Suspension {
    // It tells this from the attempt's earlier suspensions.
    std::uint64_t number = 0;
    Promise promise;
    bool cleans_up = false;
    double expires_at = HUGE_VAL;
    Stage stage = Stage::suspended;
    std::vector<Pid> workers;
    // Parents first. It is empty once they go on.
    std::vector<Pid> processes;
    double bytes = 0;
    double threads = 0;
  };
  using Entry = std::pair<const AttemptId, Suspension>;

  Suspended::Refusal admit(Suspension& suspension, const std::vector<Pid>& processes);
  void measure_later(AttemptId attempt, std::uint64_t number, std::vector<Pid> processes);
  double reserve() const;
  double budget(double available) const;
  void watch();
  double enforce_budget();
  void kill_until_free(double bytes);
  Entry* least_promising();
  void evict(Entry& entry);
  void kill(Entry& entry);
  void queue_release(Entry& entry);
  void release_next();
  void tell_to_end(const Entry& entry);
  void let_go_on(Suspension& suspension);
  double total(double Suspension::* amount, Stage from, Stage to) const;

  EventLoop& loop_;
  ControllerLink& controller_;
  Workers& workers_;
  const MemoryGauge& memory_;
  std::optional<double> limit_;
  Handlers handlers_;
  std::map<AttemptId, Suspension> suspensions_;
  std::unordered_set<Pid> frozen_;
  std::deque<AttemptId> to_release_;
  std::size_t releasing_ = 0;
  std::uint64_t count_ = 0;
  // No trial has kept more. That much stays free, so that another can start.
  double largest_ = 0;
  // The size of a trial for which there was no room, until there is.
  std::optional<double> refused_;
  double next_watch_ = HUGE_VAL;
  TaskThread measurer_{SIZE_MAX};
};

}  // namespace stretto
