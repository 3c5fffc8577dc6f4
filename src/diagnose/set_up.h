#pragma once

#include <optional>

#include "state/run_state.h"
#include "wire/messages.h"

namespace stretto {

// Whether the attempt that is being launched should find out where its set-up goes. The first ones
// do not, since they also pay for what is then preloaded or cached.
bool is_worth_profiling(const RunState& run, const Trial& trial);

// Finds set-up that every trial repeats, and that is a large share of their time.
class SetUpWatch {
 public:
  explicit SetUpWatch(const RunState& run) : run_(run) {}

  void on(SetUpProfile profile) { profile_ = std::move(profile); }
  // Call it after each report.
  std::optional<Finding> take_finding();

 private:
  const RunState& run_;
  std::optional<SetUpProfile> profile_;
};

}  // namespace stretto
