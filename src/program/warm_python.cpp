#include "program/warm_python.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/packets.h"
#include "os/process.h"
#include "os/terminal.h"
#include "os/variables.h"
#include "program/child.h"
#include "program/python_command.h"
#include "program/runner.h"
#include "program/standalone.h"
#include "wire/messages.h"

namespace stretto {
namespace {

// These must agree with warm_script.py.
constexpr int kBriefFd = 5;
constexpr int kWarmChildFd = 5;
constexpr const char* kWarmChildVariable = "STRETTO_WARM_CHILD";

// No import takes this long, so something else has been started under Python's name.
constexpr double kMostImportSeconds = 600;
// The package's folder stands in for the working directory, whose files could hide Python's own.
constexpr std::string_view kStartWarmScript =
    "import sys; path = sys.path[:]; sys.path[:] = [sys.argv[1], *filter(None, path)]; "
    "from stretto_warm.warm_script import main; main(path)";

// A list of words, each after a letter that says what it is and before a zero byte.
class Brief {
 public:
  Brief& add(char kind, const std::vector<std::string>& words) {
    for (const std::string& word : words) append(bytes_, "{}{}{}", kind, word, '\0');
    return *this;
  }
  Fd file() const { return file_holding(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace

WarmPython::WarmPython(const Program& program, std::vector<std::string> environment,
                       const std::string& scratch) {
  if (program.starts_cold ||
      !change_directory(program.directory.empty() ? scratch : program.directory))
    return;
  const auto python = python_command_in(with_fixed_parts(program, program.command));
  if (!python) return;
  if (python->target.empty()) {
    trouble_ = "Python is given an option that a warm one cannot follow, or nothing to run.";
    return;
  }

  std::vector<std::string> varying;
  for (const std::string& entry : with_fixed_parts(program, program.environment)) {
    unset_variable(environment, variable_name(entry));
    (entry.find('{') == std::string::npos ? environment : varying).push_back(entry);
  }
  if (program.may_use_wandb) load_wandb_bridge(environment, scratch);
  write_standalone_package(scratch + "/warm/stretto_warm");
  const Fd brief = Brief()
                       .add('i', python->interpreter)
                       .add('t', python->target)
                       .add('e', environment)
                       .add('v', varying)
                       .add('r', {executable_of(own_pid()), std::string(kWorkerFlag)})
                       .add('s', current_environment())
                       .add('p', {std::to_string(own_pid())})
                       .add('f', {imports_path(scratch)})
                       .file();
  std::vector<std::string> command = python->interpreter;
  command.insert(command.end(), {"-c", std::string(kStartWarmScript), scratch + "/warm"});
  FdPair link = make_socket_pair(SocketKind::packets);
  // Libraries look at their output when they are imported, and a trial's is a terminal.
  FdPair output = make_output_terminal({Child::kRows, Child::kColumns});
  try {
    pid_ = spawn({command,
                  environment,
                  {{output.theirs.get(), kStdoutFd},
                   {kStderrFd, kStderrFd},
                   {link.theirs.get(), kParentSocketFd},
                   {kObjectsFd, kObjectsFd},
                   {brief.get(), kBriefFd}}});
  } catch (const Error&) {
    // Each trial then fails with the cause.
    return;
  }
  link_ = std::move(link.ours);
  output_ = std::move(output.ours);
  link.theirs.close();
  output.theirs.close();
  const auto answer = await_answer();
  if (answer != "ready")
    give_up(answer.value_or("a warm Python could not be started; it needs Python 3.10 or newer."));
}

// What it prints is dropped, so that it never waits for a reader.
std::optional<std::string> WarmPython::await_answer() {
  for (const double deadline = steady_now() + kMostImportSeconds; steady_now() < deadline;) {
    const auto readable = wait_any_readable({link_.get(), output_.get()}, 1);
    if (readable[0]) return receive_packet(link_.get());
    if (std::string dropped; read_some(output_.get(), dropped) == ReadResult::closed)
      output_.close();
  }
  return std::nullopt;
}

void WarmPython::give_up(std::string trouble) {
  trouble_ = std::move(trouble);
  link_.close();
  send_signal_to_group(std::exchange(pid_, 0), Signal::kill);
}

Pid WarmPython::make_worker(const WorkerEnds& ends) {
  if (!link_) return 0;
  send_fork_request(link_.get(), ends);
  const auto answer = await_answer();
  if (!answer) give_up("the warm Python has died.");
  return answer ? std::stoi(*answer) : 0;
}

WarmChild::WarmChild(Pid server, Pid child)
    : server_(server), child_(child), link_(duplicate(Fd(kWarmChildFd).get(), kWarmChildFd + 1)) {}

std::optional<WarmChild> WarmChild::inherit() {
  const std::vector<std::string> pids = split(get_env(kWarmChildVariable).value_or(""), ' ');
  if (pids.size() != 2) return std::nullopt;
  unset_env(kWarmChildVariable);
  return WarmChild(std::stoi(pids[0]), std::stoi(pids[1]));
}

WarmChild::Answer WarmChild::start(const std::vector<std::string>& command,
                                   const std::vector<std::string>& environment,
                                   const std::string& samples_path, int out, int err) {
  const Fd link = std::move(link_);
  const auto python = python_command_in(command);
  if (!python || python->target.empty()) return {};
  const Fd brief = Brief()
                       .add('i', python->interpreter)
                       .add('t', python->target)
                       .add('e', environment)
                       .add('d', {std::filesystem::current_path()})
                       .add('f', {samples_path})
                       .file();
  send_descriptors(link.get(), {out, err, brief.get()});
  // It begins with "w" if the fork has become the program.
  const std::string answer = receive_packet(link.get()).value_or("c");
  return {answer.starts_with('w') ? child_ : 0, answer.substr(1)};
}

}  // namespace stretto
