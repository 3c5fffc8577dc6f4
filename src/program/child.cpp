#include "program/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "core/limits.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "worker/fork_server.h"

namespace stretto {
namespace {

// From SIGTERM to SIGKILL, within the time that the engine allows a stopped trial.
constexpr double kTermSeconds = 3;
constexpr int kPollMilliseconds = 100;

// A pipe, on a machine that has no terminal left.
FdPair make_terminal() {
  Fd ours(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 64> name{};
  if (!ours || unlockpt(ours.get()) != 0 || ptsname_r(ours.get(), name.data(), name.size()) != 0)
    return make_output_pipe();
  Fd theirs(open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios mode{};
  if (!theirs || tcgetattr(theirs.get(), &mode) != 0) return make_output_pipe();
  cfmakeraw(&mode);
  tcsetattr(theirs.get(), TCSANOW, &mode);
  // On a terminal without a size, tqdm draws nothing.
  const winsize size{.ws_row = Child::kRows, .ws_col = Child::kColumns};
  ioctl(theirs.get(), TIOCSWINSZ, &size);
  return {std::move(ours), std::move(theirs)};
}

bool is_our_child(const ProcessInfo& process) { return process.parent == getpid(); }

}  // namespace

Child::Child() : streams_{{{make_terminal(), STDOUT_FILENO}, {make_output_pipe(), STDERR_FILENO}}} {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  exits_ = Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

void Child::start(std::vector<std::string> command, std::vector<std::string> environment) {
  kill_at_.reset();
  last_errors_.clear();
  // A program that was killed for what it printed has left the rest unread.
  for (Stream& stream : streams_) {
    do {
      stream.partial.clear();
    } while (read_some(stream.ends.ours.get(), stream.partial) == ReadResult::data);
  }
  pid_ = spawn({.command = std::move(command),
                .environment = std::move(environment),
                .descriptors = {{streams_[0].ends.theirs.get(), STDOUT_FILENO},
                                {streams_[1].ends.theirs.get(), STDERR_FILENO}},
                .same_group = true});
}

void Child::give(const Line& line, const Listener& listener) {
  if (!kill_at_ && !listener.on_line(line)) stop();
}

void Child::stop() {
  kill_at_ = steady_now() + kTermSeconds;
  for (const ProcessInfo& process : ProcessTable().trees(is_our_child)) kill(process.pid, SIGTERM);
}

bool Child::read_from(Stream& stream, const Listener& listener) {
  const std::size_t old_size = stream.partial.size();
  if (read_some(stream.ends.ours.get(), stream.partial) != ReadResult::data) return false;
  const std::string_view fresh = std::string_view(stream.partial).substr(old_size);
  if (stream.passed_to == STDERR_FILENO) keep_tail(last_errors_, fresh);
  std::size_t passed = old_size;
  std::size_t start = 0;
  for (std::size_t end = 0;
       !kill_at_ && (end = stream.partial.find_first_of("\r\n", passed)) != std::string::npos;) {
    const Line line{std::string_view(stream.partial).substr(start, end - start),
                    stream.passed_to == STDERR_FILENO, stream.partial[end] == '\n'};
    // An inner bar goes up a row and down again for each drawing, which is no new line in a log.
    if (line.text.ends_with("\x1b[A")) stream.partial[end] = '\r';
    write_all(stream.passed_to, std::string_view(stream.partial).substr(passed, end + 1 - passed),
              "output");
    give(line, listener);
    passed = start = end + 1;
  }
  write_all(stream.passed_to, std::string_view(stream.partial).substr(passed), "output");
  stream.partial.erase(
      0, kill_at_ || stream.partial.size() > kMaxReportBytes ? std::string::npos : start);
  return true;
}

std::optional<int> Child::follow(const Listener& listener) {
  int status = 0;
  for (bool ended = false; !ended;) {
    std::array<pollfd, 4> watched = {{{streams_[0].ends.ours.get(), POLLIN, 0},
                                      {streams_[1].ends.ours.get(), POLLIN, 0},
                                      {exits_.get(), POLLIN, 0},
                                      {kill_at_ ? -1 : listener.other_fd, POLLIN, 0}}};
    poll(watched.data(), watched.size(), kill_at_ ? kPollMilliseconds : -1);
    for (std::size_t at = 0; at < streams_.size(); ++at) {
      if (watched.at(at).revents != 0) read_from(streams_.at(at), listener);
    }
    if (watched[3].revents != 0 && !listener.on_other_readable() && !kill_at_) stop();
    if (kill_at_ && steady_now() >= *kill_at_) kill(pid_, SIGKILL);
    if (watched[2].revents == 0) continue;
    signalfd_siginfo signal{};
    [[maybe_unused]] const ssize_t taken = read(exits_.get(), &signal, sizeof signal);
    // Its orphans come to us too.
    int ending = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &ending, WNOHANG)) > 0;) {
      if (pid == pid_) status = ending;
      ended = ended || pid == pid_;
    }
  }
  kill_all();
  for (Stream& stream : streams_) {
    while (read_from(stream, listener)) {
    }
    if (const std::string last = std::exchange(stream.partial, {}); !last.empty())
      give({last, stream.passed_to == STDERR_FILENO}, listener);
  }
  return kill_at_ ? std::nullopt : std::optional(status);
}

void Child::kill_all() {
  if (has_descendants()) kill_descendants();
}

}  // namespace stretto
