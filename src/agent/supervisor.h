#pragma once

#include <deque>
#include <memory>
#include <string>

#include "agent/cache.h"
#include "agent/controller_link.h"
#include "agent/environment.h"
#include "agent/fork_client.h"
#include "agent/lent_agents.h"
#include "agent/monitor.h"
#include "agent/suspensions.h"
#include "os/task_thread.h"
#include "worker/writing_watch.h"

namespace stretto {

// Runs the processes that the controller gives this node, each in a worker. Every Launch is
// answered by exactly one Ended. Messages for the controller are queued, and not flushed.
class Supervisor {
 public:
  Supervisor(EventLoop& loop, ControllerLink& controller, Setup setup);

  void launch(Launch launch);
  // To all of the attempt's processes.
  void pass_on(AttemptId attempt, const Message& message);
  void kill(AttemptId attempt);
  void inspect(const Inspect& request);
  // Call it about once a second. Returns whether it was frozen.
  bool mend_frozen_fork_server();
  // Call it as often. The next fork preloads what trials have named, while a core may be idle.
  void renew_spares();
  // A fork server that the driver's kept Python has made is no descendant of the agent.
  void end_kept_processes() const;
  void dismiss_used_workers();
  bool has_used_workers() const;
  LentAgents& lent_agents() { return lent_agents_; }

 private:
  // fork_server_care.cpp: keeping a fork server, and spare workers from it.
  void start_fork_server();
  void on_fork_server_lost();
  void drop_outdated_spares();

  // supervisor.cpp: each worker and its task.
  void on_fork_refused(int error);

  void adopt(Pid pid, WorkerEnds ends);
  void assign_waiting();
  void answer_for_returned_rank(Task& task);
  WorkerProcess* worker_for(const Launch& launch);
  void assign(WorkerProcess& worker, Launch launch);
  void on_worker_message(WorkerProcess& worker, Message message);
  void add_ranks(Task& first, AddRanks request);
  void on_output(WorkerProcess& worker, Stream stream, std::string& bytes);
  void on_finished(WorkerProcess& worker, Finished finished);
  void on_leaving(WorkerProcess& worker);
  void end_finished_task(WorkerProcess& worker);
  void on_exited(Pid pid, const std::function<Failure(const Task&)>& explain);
  void dismiss(WorkerProcess& worker);
  void kill_if_exit_hangs(Pid pid, WritingWatch watch);
  void kill_after(double seconds, const WorkerProcess& worker);
  std::vector<WorkerProcess*> running(AttemptId attempt);

  EventLoop& loop_;
  ControllerLink& controller_;
  Setup setup_;
  WorkerEnvironment environment_;
  LentAgents lent_agents_{setup_, environment_};
  std::unique_ptr<ForkClient> forks_;
  std::string cold_start_cause_;
  std::vector<OccupiedGpu> occupied_gpus_;
  int failed_starts_ = 0;
  // Since when the fork server has owed an answer, without giving any.
  std::optional<double> owed_since_;
  std::uint64_t scratch_count_ = 0;
  Workers workers_;
  std::deque<Launch> waiting_;
  std::size_t imports_size_ = 0;
  MemoryGauge memory_;
  Cache cache_{loop_, controller_, setup_, memory_};
  Suspensions suspensions_;
  Monitor monitor_;
  static constexpr std::size_t kMostInspections = 16;
  TaskThread inspector_{kMostInspections};
  TaskThread janitor_;
};

}  // namespace stretto
