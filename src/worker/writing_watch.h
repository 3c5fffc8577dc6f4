#pragma once

#include <cstdint>
#include <utility>

#include "os/usage.h"

namespace stretto {

// Tells a process that is slow to end because it saves something from one that never will end.
class WritingWatch {
 public:
  // How long a trial's threads may go on after it without writing much.
  static constexpr double kPatienceSeconds = 15;

  explicit WritingWatch(Pid pid) : pid_(pid) {}

  // Since the last call. A thread that only logs does not write that much.
  bool wrote_much() {
    constexpr std::uint64_t kMuchBytes = std::uint64_t{1} << 20U;
    const std::uint64_t before = std::exchange(written_, bytes_written(pid_).value_or(written_));
    return written_ - before >= kMuchBytes;
  }

 private:
  Pid pid_;
  std::uint64_t written_ = 0;
};

}  // namespace stretto
