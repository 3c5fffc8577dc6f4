#pragma once

#include <functional>
#include <string>

#include "os/event_loop.h"
#include "os/fd.h"

namespace stretto {

// Reads a non-blocking descriptor as data arrives. The handlers must not destroy it.
class FdReader {
 public:
  // Given all bytes not yet consumed; erases those that it has used.
  using OnData = std::function<void(std::string& bytes)>;
  using OnClose = std::function<void()>;

  FdReader(EventLoop& loop, Fd fd, OnData on_data, OnClose on_close = {});

  // Delivers now what has been written so far.
  void drain();
  // While held, the writer is left to block.
  void hold(bool held);

  int fd() const { return fd_.get(); }
  EventLoop::Watch& watch() { return watch_; }

 private:
  bool read_once();
  void arm();

  Fd fd_;
  EventLoop::Watch watch_;
  OnData on_data_;
  OnClose on_close_;
  std::string bytes_;
  bool armed_ = false;
  bool held_ = false;
  bool closed_ = false;
};

}  // namespace stretto
