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

// A read may end inside the mark, so what could be its beginning counts too.
std::string_view before_mark(std::string_view line, std::string_view mark) {
  if (mark.empty()) return line;
  for (std::size_t at = 0; (at = line.find(mark[0], at)) != std::string_view::npos; ++at) {
    if (mark.starts_with(line.substr(at, mark.size()))) return line.substr(0, at);
  }
  return line;
}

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
    stream.passed = 0;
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

void Child::Stream::pass_on(std::string_view line) {
  write_all(passed_to, line.substr(passed), "output");
  passed = line.size();
}

bool Child::read_from(Stream& stream, const Listener& listener) {
  const std::size_t old_size = stream.partial.size();
  if (read_some(stream.ends.ours.get(), stream.partial) != ReadResult::data) return false;
  const std::string_view bytes = stream.partial;
  if (stream.passed_to == kStderrFd) keep_tail(last_errors_, bytes.substr(old_size));
  std::size_t start = 0;
  for (std::size_t end = old_size; (end = bytes.find_first_of("\r\n", end)) != std::string::npos;
       start = ++end) {
    const Line line{bytes.substr(start, end - start), stream.passed_to == kStderrFd,
                    bytes[end] == '\n'};
    // An inner bar goes up a row and down again for each drawing, which is no new line in a log.
    if (line.text.ends_with("\x1b[A")) stream.partial[end] = '\r';
    stream.pass_on(before_mark(bytes.substr(start, end + 1 - start), listener.hidden_mark));
    stream.passed = 0;
    give(line, listener);
  }
  stream.pass_on(before_mark(bytes.substr(start), listener.hidden_mark));
  const bool is_too_long = bytes.size() > kMaxReportBytes;
  stream.partial.erase(0, is_too_long ? std::string::npos : start);
  if (is_too_long) stream.passed = 0;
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
    const std::string last = std::exchange(stream.partial, {});
    // What has only looked like the beginning of the mark is still held back.
    if (last.find(listener.hidden_mark) == std::string::npos) stream.pass_on(last);
    if (!last.empty()) give({last, stream.passed_to == kStderrFd}, listener);
  }
  return kill_at_ ? std::nullopt : std::optional(status);
}

void Child::kill_all() {
  if (has_children()) kill_descendants();
}

}  // namespace stretto
