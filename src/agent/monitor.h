#pragma once

#include <functional>
#include <map>

#include "agent/worker_process.h"

namespace stretto {

using Workers = std::map<Pid, WorkerProcess>;

// Samples what running attempts use. It slows down where sampling is costly, so that it never
// takes more than a few percent of a core.
class Monitor {
 public:
  struct Handlers {
    std::function<void(WorkerProcess&, Failure)> on_over_memory;
    std::function<void(CpuOversubscribed)> on_oversubscribed;
    std::function<bool(Pid)> is_frozen;
  };

  Monitor(EventLoop& loop, Workers& workers, Handlers handlers);

  void on_start(WorkerProcess& worker);
  static bool kernel_ran_out_of_memory(const Task& task);

 private:
  void sample_trees();
  void sample_threads(const WorkerProcess& worker, Task& task) const;
  void sample_memory();

  EventLoop& loop_;
  Workers& workers_;
  Handlers handlers_;
  std::uint64_t oom_kills_;
  bool watching_memory_ = false;
};

}  // namespace stretto
