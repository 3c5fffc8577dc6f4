#include "worker/fork_server.h"

#include <cerrno>
#include <cstdlib>
#include <map>
#include <set>

#include "os/files.h"
#include "os/process.h"
#include "wire/fork_link.h"
#include "wire/messages.h"

namespace stretto {
namespace {

// A worker's word that it leaves no process behind, which saves a search through /proc.
constexpr int kExitedAlone = 117;

class ForkServer {
 public:
  ForkServer() {
    adopt_orphans();
    // From here on the workers must be cleared away first.
    signal_at_parents_death(std::nullopt);
    // Short of memory, the kernel should kill a trial and not the driver.
    volunteer_for_oom_killer();
  }

  // Returns the new process's socket. If that is a nested server, `nested` is set.
  Fd serve(const std::function<int()>& fork_worker, const std::string& scratch,
           std::optional<NestedStart>& nested) {
    const Fd listener = listen_for_nested_requests(scratch);
    send_fork_news(link_.get(), {ForkNews::Kind::ready, self_});
    while (true) {
      const auto readable =
          wait_any_readable({child_events_.fd(), link_.get(), listener.get()}, -1);
      if (readable[0]) reap();
      if (auto request = readable[2] ? receive_nested_request(listener.get()) : std::nullopt;
          request && fork_nested(fork_worker, *request)) {
        nested = std::move(request->start);
        return std::move(request->link);
      }
      if (!readable[1]) continue;
      auto ends = receive_fork_request(link_.get());
      if (!ends) shut_down(scratch);
      const Pid pid = fork_worker();
      if (pid == 0) {
        become_child(ends->out, ends->err);
        return std::move(ends->socket);
      }
      if (pid < 0) {
        send_fork_news(link_.get(), {ForkNews::Kind::refused, 0, errno});
        continue;
      }
      // Both sides set the group, so that it exists whichever runs first.
      make_group_leader(pid);
      workers_.insert(pid);
      send_fork_news(link_.get(), {ForkNews::Kind::forked, pid});
    }
  }

 private:
  struct Nested {
    Pid host = 0;
    // A copy of the server's end, through which its agent is told how it has ended.
    Fd link;
  };

  // Returns true in the new process.
  bool fork_nested(const std::function<int()>& fork_worker, NestedRequest& request) {
    if (!workers_.contains(request.start.host)) return false;
    const Pid pid = fork_worker();
    if (pid == 0) become_child(request.output, request.output);
    if (pid > 0) {
      nested_[pid] = {request.start.host, std::move(request.link)};
      send_fork_news(link_.get(), {ForkNews::Kind::nested, pid, request.start.host});
    }
    return pid == 0;
  }

  void become_child(const Fd& out, const Fd& err) const {
    make_group_leader(0);
    die_with_parent();
    if (parent_pid() != self_) std::_Exit(kExitedAlone);
    adopt_orphans();
    duplicate_onto(out.get(), kStdoutFd);
    duplicate_onto(err.get(), kStderrFd);
  }

  void reap() {
    child_events_.clear();
    while (const auto ended = reap_any_child()) {
      const auto [pid, status] = *ended;
      const auto nested = nested_.extract(pid);
      if (workers_.erase(pid) == 0 && !nested) continue;
      const bool was_host = std::erase_if(nested_, [&](const auto& other) {
                              return other.second.host == ended->pid;
                            }) > 0;
      if (was_host || exit_code(status) != kExitedAlone) kill_strays();
      if (nested) send_fork_news(nested.mapped().link.get(), {ForkNews::Kind::lost, pid, status});
      send_fork_news(link_.get(), {ForkNews::Kind::exited, pid, status});
      send_fork_news(link_.get(), {ForkNews::Kind::exited, pid, status});
    }
  }

  // A living worker adopts its orphans, so any other child of ours was left by a dead one.
  void kill_strays() const {
    kill_trees(
        [this](const ProcessInfo& process) {
          return process.parent == self_ && !workers_.contains(process.pid) &&
                 !nested_.contains(process.pid);
        },
        60);
  }

  [[noreturn]] void shut_down(const std::string& scratch) {
    workers_.clear();
    nested_.clear();
    kill_strays();
    reap();
    remove_tree(scratch);
    std::_Exit(0);
  }

  Pid self_ = own_pid();
  Fd link_{kParentSocketFd};
  ChildEvents child_events_;
  std::set<Pid> workers_;
  std::map<Pid, Nested> nested_;
};

}  // namespace

void die_with_parent() { signal_at_parents_death(Signal::kill); }

Forked serve_forks(const std::function<int()>& fork_worker, const std::string& scratch) {
  std::optional<NestedStart> nested;
  Fd socket = ForkServer().serve(fork_worker, scratch, nested);
  if (!nested) return socket;
  duplicate_onto(socket.get(), kParentSocketFd);
  return *std::move(nested);
}

void exit_worker() { std::_Exit(has_children() ? 0 : kExitedAlone); }

}  // namespace stretto
