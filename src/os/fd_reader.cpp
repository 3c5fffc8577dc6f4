#include "os/fd_reader.h"

namespace stretto {

FdReader::FdReader(EventLoop& loop, Fd fd, OnData on_data, OnClose on_close)
    : fd_(std::move(fd)),
      watch_(loop, fd_.get()),
      on_data_(std::move(on_data)),
      on_close_(std::move(on_close)) {
  arm();
}

void FdReader::drain() {
  // More than a pipe or socket buffers: beyond that, a writer is still at work.
  constexpr int kMostReads = 32;
  for (int reads = 0; reads < kMostReads && read_once(); ++reads) {
  }
}

void FdReader::hold(bool held) {
  held_ = held;
  arm();
}

bool FdReader::read_once() {
  if (closed_) return false;
  const ReadResult result = read_some(fd_.get(), bytes_);
  closed_ = result == ReadResult::closed;
  if (result == ReadResult::data) on_data_(bytes_);
  if (closed_ && on_close_) on_close_();
  return result == ReadResult::data;
}

void FdReader::arm() {
  if (armed_ || held_ || closed_) return;
  armed_ = true;
  watch_.when_readable([this] {
    armed_ = false;
    read_once();
    arm();
  });
}

}  // namespace stretto
