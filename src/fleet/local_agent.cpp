#include "fleet/local_agent.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

// Leaves the process unreaped, so that its id, which is also its session's, is not reused.
bool exits_cleanly_within(pid_t pid, double seconds) {
  const double deadline = steady_now() + seconds;
  siginfo_t ending{};
  while (waitid(P_PID, static_cast<id_t>(pid), &ending, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ending.si_pid == 0 && steady_now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return ending.si_pid == pid && ending.si_code == CLD_EXITED && ending.si_status == 0;
}

}  // namespace

LocalAgent::LocalAgent(EventLoop& loop, const std::vector<std::string>& command, Setup setup,
                       int objects_fd, Channel::OnMessage on_message, FdReader::OnClose on_close) {
  FdPair link = make_socket_pair(SOCK_STREAM);
  const Fd nowhere = open_file("/dev/null", O_WRONLY);
  setup.scratch = scratch_ = make_scratch_directory();
  try {
    pid_ = spawn({.command = command,
                  .environment = current_environment(),
                  .descriptors = {{nowhere.get(), STDOUT_FILENO},
                                  {link.theirs.get(), kParentSocketFd},
                                  {objects_fd, kObjectsFd}},
                  .new_session = true});
  } catch (...) {
    remove_tree(scratch_);
    throw;
  }
  channel_ = std::make_unique<Channel>(loop, std::move(link.ours), std::move(on_message),
                                       std::move(on_close));
  channel_->send(std::move(setup));
}

LocalAgent::~LocalAgent() {
  try {
    if (pid_ != 0) stop();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Its socket is closed, so the agent ends by itself.
  }
}

void LocalAgent::dismiss() {
  channel_->send(Dismiss{});
  exits_cleanly_within(pid_, 10);
}

std::string LocalAgent::stop() {
  const pid_t pid = std::exchange(pid_, 0);
  channel_.reset();
  kill(pid, SIGTERM);
  if (!exits_cleanly_within(pid, 5)) {
    kill_trees([pid](const ProcessInfo& process) { return process.session == pid; }, 30);
    remove_tree(scratch_);
  }
  int status = 0;
  waitpid(pid, &status, WNOHANG);
  // An agent that is told to end exits normally.
  return status == 0 ? "was told to end" : describe_exit(status);
}

}  // namespace stretto
