#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "os/event_loop.h"
#include "os/task_thread.h"

namespace stretto {

// Does slow jobs one after another, off the event loop's thread. Each job returns its answer, which
// is then run on that thread. Jobs that have not begun when this is destroyed are dropped.
class Background {
 public:
  using Answer = std::function<void()>;

  explicit Background(EventLoop& loop, std::size_t most_queued = SIZE_MAX)
      : loop_(loop), thread_(most_queued) {}
  ~Background() { closing_ = true; }

  // It waits only while `most_queued` jobs do.
  void submit(std::function<Answer()> job);
  // Runs the answers that have come. For a job that has thrown, it throws that.
  void deliver();
  bool is_idle() const { return unanswered_ == 0; }
  // A job that waits should give up once this is true.
  bool is_closing() const { return closing_; }

 private:
  EventLoop& loop_;
  std::deque<Answer> answers_;
  std::size_t unanswered_ = 0;
  std::atomic<bool> closing_ = false;
  TaskThread thread_;
};

}  // namespace stretto
