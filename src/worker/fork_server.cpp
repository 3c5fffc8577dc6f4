#include "worker/fork_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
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

// A signal handler can reach nothing else.
int child_event_fd = -1;

void on_child_signal(int /*signal*/) {
  const int saved = errno;
  eventfd_write(child_event_fd, 1);
  errno = saved;
}

// Short of memory, the kernel should kill a trial and not the driver.
void volunteer_for_oom_killer() {
  const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = score ? write(score.get(), "500", 3) : 0;
}

class ForkServer {
 public:
  ForkServer() : link_(kParentSocketFd), child_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    child_event_fd = child_event_.get();
    struct sigaction action{};
    action.sa_handler = on_child_signal;
    action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
    sigaction(SIGCHLD, &action, &inherited_action_);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // From here on the workers must be cleared away first.
    prctl(PR_SET_PDEATHSIG, 0);
    volunteer_for_oom_killer();
  }

  // Returns the new process's socket. If that is a nested server, `nested` is set.
  Fd serve(const std::function<int()>& fork_process, const std::string& scratch,
           std::optional<NestedStart>& nested) {
    const Fd listener = listen_for_nested_requests(scratch);
    send_fork_news(link_.get(), {ForkNews::Kind::ready, self_});
    while (true) {
      std::array<pollfd, 3> watched = {
          {{child_event_.get(), POLLIN, 0}, {link_.get(), POLLIN, 0}, {listener.get(), POLLIN, 0}}};
      if (poll(watched.data(), watched.size(), -1) < 0) continue;
      if (watched[0].revents != 0) reap();
      if (auto request =
              watched[2].revents != 0 ? receive_nested_request(listener.get()) : std::nullopt;
          request && fork_nested(fork_process, *request)) {
        nested = std::move(request->start);
        return std::move(request->link);
      }
      if (watched[1].revents == 0) continue;
      auto ends = receive_fork_request(link_.get());
      if (!ends) shut_down(scratch);
      const pid_t pid = fork_process();
      if (pid == 0) {
        become_child(ends->out, ends->err);
        return std::move(ends->socket);
      }
      if (pid < 0) {
        send_fork_news(link_.get(), {ForkNews::Kind::refused, 0, errno});
        continue;
      }
      // Both sides set the group, so that it exists whichever runs first.
      setpgid(pid, pid);
      workers_.insert(pid);
      send_fork_news(link_.get(), {ForkNews::Kind::forked, pid});
    }
  }

 private:
  struct Nested {
    pid_t host = 0;
    // A copy of the server's end, through which its agent is told how it has ended.
    Fd link;
  };

  // Returns true in the new process.
  bool fork_nested(const std::function<int()>& fork_process, NestedRequest& request) {
    if (!workers_.contains(request.start.host)) return false;
    const pid_t pid = fork_process();
    if (pid == 0) become_child(request.output, request.output);
    if (pid > 0) {
      nested_[pid] = {request.start.host, std::move(request.link)};
      send_fork_news(link_.get(), {ForkNews::Kind::nested, pid, request.start.host});
    }
    return pid == 0;
  }

  void become_child(const Fd& out, const Fd& err) const {
    sigaction(SIGCHLD, &inherited_action_, nullptr);
    setpgid(0, 0);
    die_with_parent();
    if (getppid() != self_) _exit(kExitedAlone);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    dup2(out.get(), STDOUT_FILENO);
    dup2(err.get(), STDERR_FILENO);
  }

  void reap() {
    eventfd_t count = 0;
    eventfd_read(child_event_.get(), &count);
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto nested = nested_.extract(pid);
      if (workers_.erase(pid) == 0 && !nested) continue;
      const bool was_host =
          std::erase_if(nested_, [&](const auto& other) { return other.second.host == pid; }) > 0;
      if (was_host || !WIFEXITED(status) || WEXITSTATUS(status) != kExitedAlone) kill_strays();
      if (nested) send_fork_news(nested.mapped().link.get(), {ForkNews::Kind::lost, pid, status});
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
    _exit(0);
  }

  pid_t self_ = getpid();
  Fd link_;
  Fd child_event_;
  struct sigaction inherited_action_{};
  std::set<pid_t> workers_;
  std::map<pid_t, Nested> nested_;
};

}  // namespace

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

Forked serve_forks(const std::function<int()>& fork_process, const std::string& scratch) {
  std::optional<NestedStart> nested;
  Fd socket = ForkServer().serve(fork_process, scratch, nested);
  if (!nested) return socket;
  dup2(socket.get(), kParentSocketFd);
  return *std::move(nested);
}

bool has_descendants() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void exit_worker() { _exit(has_descendants() ? 0 : kExitedAlone); }

}  // namespace stretto
