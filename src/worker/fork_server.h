#pragma once

#include <functional>
#include <string>
#include <variant>

#include "wire/nested_server.h"

namespace stretto {

// Until serve_forks() is called, the process dies with its agent, however long its imports take.
void die_with_parent();

// Forks a worker for each of the agent's requests, using `fork_worker`, and tells the agent when
// one has gone with all its descendants. Returns only in a worker, with its socket; its standard
// output and error are then its own. When the agent goes, this kills them all and exits.
// It also returns in a process that is to be the fork server of a run inside a trial.
using Forked = std::variant<Fd, NestedStart>;
Forked serve_forks(const std::function<int()>& fork_worker, const std::string& scratch);

[[noreturn]] void exit_worker();

}  // namespace stretto
