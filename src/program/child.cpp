#include "program/child.h"

#include "core/limits.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/terminal.h"

namespace stretto {
namespace {

// SIGKILL follows SIGTERM after this long, which is within what the engine allows a stopped trial.
constexpr double kProgramTermSeconds = 3;
constexpr double kPollSeconds = 0.1;

bool is_our_child(const ProcessInfo& process) { return process.parent == own_pid(); }

}  // namespace

// On a terminal without a size, tqdm draws nothing.
Child::Child()
    : streams_{{{make_output_terminal({kRows, kColumns}), kStdoutFd},
                {make_output_pipe(), kStderrFd}}} {}

void Child::start(const std::function<Pid(int out, int err)>& launch) {
  kill_at_.reset();
  last_errors_.clear();
  // A program that was killed for what it printed has left the rest unread.
  for (Stream& stream : streams_) {
    do {
      stream.partial.clear();
    } while (read_some(stream.ends.ours.get(), stream.partial) == ReadResult::data);
  }
  pid_ = launch(streams_[0].ends.theirs.get(), streams_[1].ends.theirs.get());
}

void Child::give(const Line& line, const Listener& listener) {
  if (!kill_at_ && !listener.on_line(line)) stop();
}

void Child::stop() {
  kill_at_ = steady_now() + kProgramTermSeconds;
  for (const ProcessInfo& process : ProcessTable().trees(is_our_child))
    send_signal(process.pid, Signal::terminate);
}

bool Child::read_from(Stream& stream, const Listener& listener) {
  const std::size_t old_size = stream.partial.size();
  if (read_some(stream.ends.ours.get(), stream.partial) != ReadResult::data) return false;
  const std::string_view fresh = std::string_view(stream.partial).substr(old_size);
  if (stream.passed_to == kStderrFd) keep_tail(last_errors_, fresh);
  std::size_t passed = old_size;
  std::size_t start = 0;
  for (std::size_t end = 0;
       !kill_at_ && (end = stream.partial.find_first_of("\r\n", passed)) != std::string::npos;) {
    const Line line{std::string_view(stream.partial).substr(start, end - start),
                    stream.passed_to == kStderrFd, stream.partial[end] == '\n'};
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
    const auto readable =
        wait_any_readable({streams_[0].ends.ours.get(), streams_[1].ends.ours.get(), exits_.fd(),
                           kill_at_ ? -1 : listener.other_fd},
                          kill_at_ ? kPollSeconds : -1);
    for (std::size_t at = 0; at < streams_.size(); ++at) {
      if (readable[at]) read_from(streams_.at(at), listener);
    }
    if (readable[3] && !listener.on_other_readable() && !kill_at_) stop();
    if (kill_at_ && steady_now() >= *kill_at_) send_signal(pid_, Signal::kill);
    if (!readable[2]) continue;
    exits_.clear();
    // Its orphans come to us too.
    while (const auto child = reap_any_child()) {
      if (child->pid == pid_) status = child->status;
      ended = ended || child->pid == pid_;
    }
  }
  kill_all();
  for (Stream& stream : streams_) {
    while (read_from(stream, listener)) {
    }
    if (const std::string last = std::exchange(stream.partial, {}); !last.empty())
      give({last, stream.passed_to == kStderrFd}, listener);
  }
  return kill_at_ ? std::nullopt : std::optional(status);
}

void Child::kill_all() {
  if (has_children()) kill_descendants();
}

}  // namespace stretto
