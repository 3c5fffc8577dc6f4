#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace stretto {

// Runs tasks in order, off the caller's thread. After one throws, the rest are dropped and every
// call rethrows its exception. The destructor finishes the tasks that are queued.
class TaskThread {
 public:
  TaskThread() = default;
  explicit TaskThread(std::size_t most_queued) : most_queued_(most_queued) {}
  ~TaskThread();

  // Blocks while the most tasks wait, which bounds memory.
  void submit(std::function<void()> task);
  void wait_until_idle();
  // Tasks that are not yet done.
  std::size_t backlog();

 private:
  void run();

  std::size_t most_queued_ = 16;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  std::exception_ptr failure_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace stretto
