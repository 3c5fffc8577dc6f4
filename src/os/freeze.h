// Stopping whole trees of processes, and letting them go on.
#pragma once

#include <functional>
#include <vector>

#include "os/signals.h"

namespace stretto {

// Each root leads a process group. Returns the roots and their descendants, parents first. It looks
// for descendants only if there may be any, and passes over the processes that `is_elsewhere`.
std::vector<Pid> freeze_trees(const std::vector<Pid>& roots, bool may_have_descendants,
                              const std::function<bool(Pid)>& is_elsewhere);
void thaw(const std::vector<Pid>& frozen);

}  // namespace stretto
