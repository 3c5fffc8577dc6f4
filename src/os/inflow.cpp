#include "os/inflow.h"

namespace stretto {

Inflow::Inflow(EventLoop& loop, Fd fd, OnData on_data, OnClose on_close)
    : fd_(std::move(fd)),
      watch_(loop, fd_.get()),
      on_data_(std::move(on_data)),
      on_close_(std::move(on_close)) {
  arm();
}

void Inflow::drain() {
  // More than a pipe or socket buffers: beyond that, a writer is still at work.
  constexpr int kMostReads = 32;
  for (int reads = 0; reads < kMostReads && read_once(); ++reads) {
  }
}

void Inflow::hold(bool held) {
  held_ = held;
  arm();
}

bool Inflow::read_once() {
  if (closed_) return false;
  const ReadResult result = read_some(fd_.get(), bytes_);
  closed_ = result == ReadResult::closed;
  if (result == ReadResult::data) on_data_(bytes_);
  if (closed_ && on_close_) on_close_();
  return result == ReadResult::data;
}

void Inflow::arm() {
  if (armed_ || held_ || closed_) return;
  armed_ = true;
  watch_.when_readable([this] {
    armed_ = false;
    read_once();
    arm();
  });
}

}  // namespace stretto
