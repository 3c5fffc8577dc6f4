#pragma once

#include <array>
#include <cstdint>

#include "core/ids.h"

namespace stretto {

enum class AttemptState : std::uint8_t {
  // It has resources and no process, so its size may still change.
  placed,
  // It waits for the checkpoint that it is to resume from.
  fetching,
  starting,
  running,
  // It has made a report, and waits for its checkpoint to be committed and for the verdict.
  judging,
  // In these three it has been told to save its work and end.
  stopping,
  pausing,
  resizing,
  // It has been told to wait, and has not said that it does.
  suspending,
  // In these two it holds nothing. In the second it has been told to end.
  suspended,
  releasing,
  ended,
};

enum class AttemptEvent : std::uint8_t {
  fetch,
  launch,
  start,
  report,
  proceed,
  stop,
  pause,
  resize,
  suspend,
  wait,
  kill,
  end,
};

// An attempt's state, which changes only by the table of transitions in lifecycle.cpp.
class Lifecycle {
 public:
  explicit Lifecycle(AttemptId id) : id_(id) {}

  AttemptState state() const { return state_; }
  // An event that the table does not allow is a bug of ours. It throws an Error of kind `internal`
  // that lists the attempt's latest transitions.
  void apply(AttemptEvent event, double now);

 private:
  struct Step {
    double time = 0;
    AttemptEvent event{};
    AttemptState to{};
  };

  AttemptId id_;
  AttemptState state_ = AttemptState::placed;
  // A ring, since an attempt may report millions of times.
  std::array<Step, 16> history_{};
  std::uint64_t steps_ = 0;
};

}  // namespace stretto
