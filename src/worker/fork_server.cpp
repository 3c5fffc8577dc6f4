#include "worker/fork_server.h"

#include <cerrno>
#include <cstdlib>
#include <map>
#include <set>
#include <thread>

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
  ForkServer(const ForkHooks& hooks, const std::string& scratch)
      : hooks_(hooks), scratch_(scratch), imports_path_(imports_path(scratch)) {
    adopt_orphans();
    // From here on the workers must be cleared away first.
    signal_at_parents_death(std::nullopt);
    // Short of memory, the kernel should kill a trial and not the driver.
    set_oom_preference(self_, OomPreference::early);
  }

  // Returns the new process's socket. If that is a nested server, `nested` is set.
  Fd serve(std::optional<NestedStart>& nested) {
    const Fd listener = listen_for_nested_requests(scratch_);
    send_fork_news(link_.get(), {ForkNews::Kind::ready, self_});
    while (true) {
      const auto readable =
          wait_any_readable({child_events_.fd(), link_.get(), listener.get()}, -1);
      if (readable[0]) reap();
      if (auto request = readable[2] ? receive_nested_request(listener.get()) : std::nullopt;
          request && fork_nested(*request)) {
        nested = std::move(request->start);
        return std::move(request->link);
      }
      if (!readable[1]) continue;
      auto ends = receive_fork_request(link_.get());
      if (!ends) shut_down();
      preload_more();
      Pid pid = hooks_.make_worker ? hooks_.make_worker(*ends) : 0;
      if (pid == 0) pid = hooks_.fork();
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

  void preload_more() {
    const std::size_t size = file_size(imports_path_).value_or(0);
    if (std::exchange(imports_size_, size) == size) return;
    send_fork_news(link_.get(), {ForkNews::Kind::importing});
    if (hooks_.preload) hooks_.preload();
  }

  // Returns true in the new process.
  bool fork_nested(NestedRequest& request) {
    if (hooks_.prepare_run) {
      hooks_.prepare_run(request.start);
    } else if (!workers_.contains(request.start.host)) {
      return false;
    }
    const Pid pid = hooks_.fork();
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
      if (was_host || exit_code(status) != kExitedAlone)
        kill_strays(hooks_.maker ? hooks_.maker() : 0);
      if (nested) send_fork_news(nested.mapped().link.get(), {ForkNews::Kind::lost, pid, status});
      send_fork_news(link_.get(), {ForkNews::Kind::exited, pid, status});
    }
  }

  // A living worker adopts its orphans, so any other child of ours was left by a dead one.
  void kill_strays(Pid spared) const {
    kill_trees(
        [&](const ProcessInfo& process) {
          return process.parent == self_ && !workers_.contains(process.pid) &&
                 !nested_.contains(process.pid) && process.pid != spared;
        },
        60);
  }

  [[noreturn]] void shut_down() {
    workers_.clear();
    nested_.clear();
    kill_strays(0);
    reap();
    remove_tree(scratch_);
    std::_Exit(0);
  }

  const ForkHooks& hooks_;
  std::string scratch_;
  std::string imports_path_;
  std::size_t imports_size_ = 0;
  Pid self_ = own_pid();
  Fd link_{kParentSocketFd};
  ChildEvents child_events_;
  std::set<Pid> workers_;
  std::map<Pid, Nested> nested_;
};

}  // namespace

void die_with_parent() { signal_at_parents_death(Signal::kill); }

void join_fork_server(Pid server) {
  // The process in between is on its way out. If the server has died, so has the agent's socket.
  for (Pid parent = parent_pid(); parent != server; parent = parent_pid()) {
    if (!read_process(server)) std::_Exit(0);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  die_with_parent();
  adopt_orphans();
}

Forked serve_forks(const ForkHooks& hooks, const std::string& scratch) {
  std::optional<NestedStart> nested;
  Fd socket = ForkServer(hooks, scratch).serve(nested);
  if (!nested) return socket;
  duplicate_onto(socket.get(), kParentSocketFd);
  return *std::move(nested);
}

void exit_worker() { std::_Exit(has_children() ? 0 : kExitedAlone); }

}  // namespace stretto
