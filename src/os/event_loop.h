// Asio behind a small header, since it takes long to compile.
#pragma once

#include <functional>
#include <memory>

#include "os/signals.h"

namespace stretto {

// Use it from one thread; only post() may be called from others.
class EventLoop {
 public:
  using Handler = std::function<void()>;

  EventLoop();
  ~EventLoop();

  // Waits up to `seconds` for a handler to be due, then runs those that are. With 0 it misses
  // none; otherwise some may be left for the next few turns, which then do not wait.
  void turn(double seconds);
  void post(Handler handler);
  void after(double seconds, Handler handler);
  void on_signal(Signal signal, Handler handler);

  // Calls a handler when a descriptor is ready, and never once it is destroyed. It does not own
  // the descriptor, which must outlive it.
  class Watch {
   public:
    Watch(EventLoop& loop, int fd);
    ~Watch();

    // Each call waits once. The handler may destroy the watch.
    void when_readable(Handler handler);
    void when_writable(Handler handler);

   private:
    struct State;
    std::shared_ptr<State> state_;
  };

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stretto
