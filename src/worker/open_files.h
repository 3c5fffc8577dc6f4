// What a process may still have to write before it ends.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace stretto {

// The descriptors of the named files that this process has open for writing, but for `known`.
std::vector<int> files_being_written(const std::vector<int>& known);

// Tells a process that is slow to end because it saves something from one that never will end.
class WritingWatch {
 public:
  // How long a trial's threads may go on after it without writing much.
  static constexpr double kPatienceSeconds = 15;

  explicit WritingWatch(pid_t pid);
  // Since the last call. A thread that only logs does not write that much.
  bool wrote_much();

 private:
  pid_t pid_;
  std::uint64_t written_ = 0;
};

}  // namespace stretto
