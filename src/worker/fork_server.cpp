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

  Fd serve(const std::function<int()>& fork_process, const std::string& scratch) {
    send_fork_news(link_.get(), {});
    while (true) {
      std::array<pollfd, 2> watched = {{{child_event_.get(), POLLIN, 0}, {link_.get(), POLLIN, 0}}};
      if (poll(watched.data(), watched.size(), -1) < 0) continue;
      if (watched[0].revents != 0) reap();
      if (watched[1].revents == 0) continue;
      auto ends = receive_fork_request(link_.get());
      if (!ends) shut_down(scratch);
      const pid_t pid = fork_process();
      if (pid == 0) return become_worker(*std::move(ends));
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
  Fd become_worker(WorkerEnds ends) const {
    sigaction(SIGCHLD, &inherited_action_, nullptr);
    setpgid(0, 0);
    die_with_parent();
    if (getppid() != self_) _exit(kExitedAlone);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    dup2(ends.out.get(), STDOUT_FILENO);
    dup2(ends.err.get(), STDERR_FILENO);
    return std::move(ends.socket);
  }

  void reap() {
    eventfd_t count = 0;
    eventfd_read(child_event_.get(), &count);
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (workers_.erase(pid) == 0) continue;
      if (!WIFEXITED(status) || WEXITSTATUS(status) != kExitedAlone) kill_strays();
      send_fork_news(link_.get(), {ForkNews::Kind::exited, pid, status});
    }
  }

  // A living worker adopts its orphans, so any other child of ours was left by a dead one.
  void kill_strays() const {
    kill_trees(
        [this](const ProcessInfo& process) {
          return process.parent == self_ && !workers_.contains(process.pid);
        },
        60);
  }

  [[noreturn]] void shut_down(const std::string& scratch) {
    workers_.clear();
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
};

}  // namespace

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

Fd serve_forks(const std::function<int()>& fork_process, const std::string& scratch) {
  return ForkServer().serve(fork_process, scratch);
}

bool has_descendants() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void exit_worker() { _exit(has_descendants() ? 0 : kExitedAlone); }

}  // namespace stretto
