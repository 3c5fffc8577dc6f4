#include "os/children.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "core/text.h"
#include "os/clock.h"

namespace stretto {

Pid own_pid() { return getpid(); }
Pid parent_pid() { return getppid(); }
Pid fork_process() { return fork(); }
void make_group_leader(Pid process) { setpgid(process, process); }
void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void signal_at_parents_death(std::optional<Signal> signal) {
  prctl(PR_SET_PDEATHSIG, signal ? signal_number(*signal) : 0);
}

void set_oom_preference(Pid process, OomPreference preference) {
  const Fd file(open(format("/proc/{}/oom_score_adj", process).c_str(), O_WRONLY | O_CLOEXEC));
  const std::string_view score = preference == OomPreference::first ? "1000" : "500";
  [[maybe_unused]] const ssize_t written = file ? write(file.get(), score.data(), score.size()) : 0;
}

bool hangs_in_fork(const std::function<void()>& function, unsigned seconds) {
  const Pid child = fork();
  if (child == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(seconds);
    function();
    _exit(0);
  }
  return child > 0 && fatal_signal(wait_for_child(child)) == SIGALRM;
}

int wait_for_child(Pid child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

// A child that another part of the program has reaped counts as having exited with 0.
std::optional<int> reap_child(Pid child) {
  int status = 0;
  return waitpid(child, &status, WNOHANG) != 0 ? std::optional(status) : std::nullopt;
}

std::optional<ChildExit> reap_any_child() {
  ChildExit ended;
  ended.pid = waitpid(-1, &ended.status, WNOHANG);
  return ended.pid > 0 ? std::optional(ended) : std::nullopt;
}

// NOLINTBEGIN(bugprone-signed-bitwise): the system's flags are ints.
bool exits_cleanly_within(Pid child, double seconds) {
  const double deadline = steady_now() + seconds;
  siginfo_t ending{};
  while (waitid(P_PID, static_cast<id_t>(child), &ending, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ending.si_pid == 0 && steady_now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return ending.si_pid == child && ending.si_code == CLD_EXITED && ending.si_status == 0;
}

bool has_children() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool wake_if_stopped(Pid child) {
  siginfo_t stopped{};
  waitid(child == 0 ? P_ALL : P_PID, static_cast<id_t>(child), &stopped, WSTOPPED | WNOHANG);
  return stopped.si_pid != 0 && send_signal(stopped.si_pid, Signal::resume);
}
// NOLINTEND(bugprone-signed-bitwise)

std::optional<int> exit_code(int status) {
  return WIFEXITED(status) ? std::optional(WEXITSTATUS(status)) : std::nullopt;
}

int fatal_signal(int status) { return WIFSIGNALED(status) ? WTERMSIG(status) : 0; }

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return "was killed by " + signal_name(WTERMSIG(status));
  return format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace stretto
