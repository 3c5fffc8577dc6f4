#include "agent/inspect.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/usage.h"
#include "program/secrets.h"

namespace stretto {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMostProcesses = 32;

double cpu_seconds(const std::vector<ProcessInfo>& tree) {
  double total = 0;
  for (const ProcessInfo& process : tree) total += process.cpu_seconds;
  return total;
}

std::string command_line(Pid pid) {
  std::string line = join(hide_in_command(command_of(pid), asterisks), " ");
  std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, ' ');
  return std::string(cut(line, 100));
}

std::string python_stack(Pid pid, const std::string& stack_file) {
  if (!handles_signal(pid, Signal::urgent) || !truncate_file(stack_file, 0) ||
      !send_signal(pid, Signal::urgent))
    return "";
  std::size_t size = 0;
  for (int waits = 0; waits < 20; ++waits) {
    std::this_thread::sleep_for(milliseconds(30));
    const std::size_t before = std::exchange(size, file_size(stack_file).value_or(0));
    if (size > 0 && size == before) break;
  }
  std::string stack;
  // The heading of a thread, until it turns out to have a frame that is not ours.
  std::string heading;
  for (const std::string& line : split(try_read_file(stack_file), '\n')) {
    const bool ours = line.find("/stretto/_worker/") != std::string::npos ||
                      line.find("/stretto_warm/") != std::string::npos ||
                      line.find("/stretto/_standalone/") != std::string::npos ||
                      line.find("File \"<string>\"") != std::string::npos;
    if (!line.empty() && line[0] != ' ') {
      heading = line + "\n";
    } else if (!line.empty() && !ours) {
      stack += std::exchange(heading, {}) + line + "\n";
    }
  }
  return stack;
}

std::string_view state_text(char state) {
  switch (state) {
    case 'R': return "running";
    case 'D': return "waiting for a disk or a device";
    case 'T':
    case 't': return "stopped by a signal";
    default: return "sleeping";
  }
}

void append_stacks(std::string& stacks, const Subject& subject, std::vector<ProcessInfo> tree,
                   const std::string& stack_file) {
  std::string name = subject.nested ? "its trainer's fork server" : "the trial";
  if (subject.rank) name = format("rank {}", *subject.rank);
  if (subject.returned) {
    append(stacks, "Process {} ({}) has returned.\n", subject.worker, name);
    return;
  }
  std::erase_if(tree, [](const ProcessInfo& process) { return process.state == 'Z'; });
  tree.resize(std::min(tree.size(), kMostProcesses));
  const std::string forked = command_line(subject.worker);
  for (const ProcessInfo& process : tree) {
    std::string role = command_line(process.pid);
    if (role == forked) role = process.pid == subject.worker ? name : "forked by " + name;
    const std::string stack = python_stack(process.pid, stack_file);
    append(stacks, "Process {} ({}), {}:\n{}", process.pid, role, state_text(process.state),
           indent(stack.empty() ? "No Python stack." : stack, "  "));
  }
}

}  // namespace

Inspection inspect(const Inspect& request, std::vector<Subject> subjects,
                   const std::string& stack_file) {
  const double started = steady_now();
  const ProcessTable before;
  std::this_thread::sleep_for(milliseconds(400));
  const ProcessTable after;
  Inspection result{request.attempt};
  for (const Subject& subject : subjects) {
    const double used =
        cpu_seconds(after.tree(subject.worker)) - cpu_seconds(before.tree(subject.worker));
    result.cpus_used = std::max(result.cpus_used, used / (steady_now() - started));
  }
  if (!result.blocked() && !request.stacks_if_busy) return result;
  std::ranges::sort(subjects, {}, &Subject::rank);
  for (const Subject& subject : subjects)
    append_stacks(result.stacks, subject, after.tree(subject.worker), stack_file);
  return result;
}

}  // namespace stretto
