#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "os/fd_reader.h"
#include "os/signals.h"
#include "wire/fork_link.h"

namespace stretto {

// The agent's end of one fork server, which it starts.
class ForkClient {
 public:
  // They must not destroy the client.
  struct Handlers {
    std::function<void()> on_ready;
    // It is given the agent's ends of the worker's connections.
    std::function<void(Pid, WorkerEnds)> on_forked;
    std::function<void(int error)> on_refused;
    // The worker and all its descendants are gone.
    std::function<void(Pid, int status)> on_exited;
    // A fork server has been forked for a run inside the trial that `host` runs.
    std::function<void(Pid, Pid host)> on_nested;
    std::function<void()> on_lost;
  };

  ForkClient(EventLoop& loop, const std::vector<std::string>& command,
             const std::vector<std::string>& environment, Handlers handlers);

  // 0 for a nested server that is not yet ready.
  Pid pid() const { return pid_; }
  // Once the server is lost: kills what it has left, and returns its wait status.
  int reap();
  bool ready() const { return ready_; }
  bool is_importing() const { return is_importing_; }
  std::size_t forks_under_way() const { return requested_.size(); }
  void request_fork();
  // The end of what the server has printed.
  std::string last_output();

 private:
  void on_news(std::string& bytes);

  Handlers handlers_;
  Pid pid_ = 0;
  bool ready_ = false;
  bool is_importing_ = false;
  // A nested server is not our child, so the outer server says how it has ended.
  std::optional<int> status_;
  std::deque<WorkerEnds> requested_;
  std::string last_output_;
  std::unique_ptr<FdReader> link_;
  std::unique_ptr<FdReader> output_;
};

}  // namespace stretto
