#pragma once

#include <functional>
#include <string>
#include <variant>

#include "wire/fork_link.h"
#include "wire/nested_server.h"

namespace stretto {

// Until serve_forks() is called, the process dies with its agent, however long its imports take.
void die_with_parent();

struct ForkHooks {
  std::function<int()> fork;
  // The rest may be null. This is called before a fork, if trials have named more imports.
  std::function<void()> preload;
  // It has another process make the worker, as our child, and returns 0 if that has made none.
  std::function<Pid(const WorkerEnds&)> make_worker;
  // That process, which is our child too.
  std::function<Pid()> maker;
  // With this, the server is one that a driver keeps, and forks only the servers of its runs. It is
  // called before each of those forks.
  std::function<void(const NestedStart&)> prepare_run;
};

// Forks a worker for each of the agent's requests, and tells the agent when
// one has gone with all its descendants. Returns only in a worker, with its socket; its standard
// output and error are then its own. When the agent goes, this kills them all and exits.
// It also returns in a process that is to be the fork server of a run inside a trial.
using Forked = std::variant<Fd, NestedStart>;
Forked serve_forks(const ForkHooks& hooks, const std::string& scratch);

// For a worker that another process has made: waits until it is the server's child.
void join_fork_server(Pid server);

[[noreturn]] void exit_worker();

}  // namespace stretto
