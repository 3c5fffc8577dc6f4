#pragma once

#include <future>
#include <memory>
#include <optional>

#include "fleet/launcher.h"
#include "os/event_loop.h"
#include "os/task_thread.h"

namespace stretto {

// Makes every call to a launcher on a thread of its own, so that a slow cluster holds no report up.
class LauncherThread {
 public:
  struct Answer {
    // The steady time at which the launcher was asked.
    double asked_at = 0;
    LauncherStatus status;
  };

  LauncherThread(EventLoop& loop, std::shared_ptr<Launcher> launcher)
      : loop_(loop), launcher_(std::move(launcher)) {}
  // Stops the launcher, and waits for that.
  ~LauncherThread();

  // `connect_info` is called on the thread too, since it may ask a name server.
  void start(std::function<AgentConnectInfo()> connect_info, Demand demand);
  // Does nothing while an earlier call is under way. The answer wakes the loop.
  void ask(Demand demand);
  // Throws what the launcher has thrown.
  std::optional<Answer> take_answer();

 private:
  void submit(std::function<void()> first, Demand demand);

  EventLoop& loop_;
  std::shared_ptr<Launcher> launcher_;
  // It is valid from a call until its answer has been taken.
  std::future<Answer> answer_;
  // Last, so that its tasks end before what they use.
  TaskThread thread_;
};

}  // namespace stretto
