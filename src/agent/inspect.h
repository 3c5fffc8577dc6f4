#pragma once

#include <sys/types.h>

#include <string>

#include "wire/messages.h"

namespace stretto {

// Looks at a worker and its descendants, which takes about a second. Python processes among them
// append their stacks to `stack_file` when they get SIGURG, which does no harm to any other.
Inspection inspect(const Inspect& request, pid_t worker, const std::string& stack_file);

}  // namespace stretto
