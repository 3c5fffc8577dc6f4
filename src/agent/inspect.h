#pragma once

#include <string>

#include "os/signals.h"
#include "wire/messages.h"

namespace stretto {

struct Subject {
  Pid worker = 0;
  std::optional<std::uint32_t> rank;
  bool returned = false;
  // It is the fork server of a run inside the trial.
  bool nested = false;
};

// Looks at workers and their descendants, which takes about a second. Python processes among them
// append their stacks to `stack_file` when they get SIGURG, which does no harm to any other.
Inspection inspect(const Inspect& request, std::vector<Subject> subjects,
                   const std::string& stack_file);

}  // namespace stretto
