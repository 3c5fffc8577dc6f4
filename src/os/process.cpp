#include "os/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/shared_memory.h"

namespace stretto {
namespace {

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Pid spawn(const SpawnOptions& options) {
  // Copied out of the way first: a source may have the number that is another's target.
  constexpr int kAboveTargets = 16;
  std::vector<Fd> sources;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const auto& [ours, theirs] : options.descriptors) {
    const Fd& source = sources.emplace_back(duplicate(ours, kAboveTargets));
    posix_spawn_file_actions_adddup2(&actions, source.get(), theirs);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  int group = options.new_session ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP;
  if (options.same_group) group = 0;
  posix_spawnattr_setflags(
      &attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group));

  std::vector<std::string> command = options.command;
  std::vector<std::string> environment = options.environment;
  Pid pid = 0;
  const int code = posix_spawnp(&pid, command.at(0).c_str(), &actions, &attributes,
                                c_strings(command).data(), c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = code;
  if (code != 0) fail_system(format("start {}", command[0]));
  return pid;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char* const* variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  return variables;
}

std::optional<std::string> get_env(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

std::optional<std::string> find_program(const std::string& name) {
  std::vector<std::string> paths = {name};
  if (name.find('/') == std::string::npos) {
    paths = split(get_env("PATH").value_or("/bin:/usr/bin"), ':');
    for (std::string& path : paths) path = format("{}/{}", path.empty() ? "." : path, name);
  }
  for (const std::string& path : paths) {
    if (access(path.c_str(), X_OK) == 0 && !folder_exists(path)) return path;
  }
  return std::nullopt;
}

void unset_env(const char* name) { unsetenv(name); }

std::string executable_of(Pid process) { return format("/proc/{}/exe", process); }

std::string descriptor_path(Pid process, int fd) { return format("/proc/{}/fd/{}", process, fd); }

std::size_t descriptor_limit() { return static_cast<std::size_t>(sysconf(_SC_OPEN_MAX)); }

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

Fd file_holding(std::string_view contents) {
  Fd file = create_shared_memory();
  write_all(file.get(), contents, "a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Completed run_program(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment, std::string_view input) {
  const Fd in = file_holding(input);
  const Fd out = file_holding("");
  const Pid pid =
      spawn({command,
             environment,
             {{in.get(), STDIN_FILENO}, {out.get(), STDOUT_FILENO}, {out.get(), STDERR_FILENO}}});
  Completed completed{wait_for_child(pid)};
  lseek(out.get(), 0, SEEK_SET);
  while (read_some(out.get(), completed.output) == ReadResult::data) {
  }
  return completed;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<ProcessInfo> read_process(Pid process) {
  return read_process(format("/proc/{}", process));
}

std::vector<std::string> command_of(Pid process) {
  return split(try_read_file(format("/proc/{}/cmdline", process)), '\0');
}

std::optional<ProcessInfo> read_process(const std::string& directory) {
  const std::string line = try_read_file(directory + "/stat");
  // The second field is the program's name, which may hold anything.
  const std::size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = split(std::string_view(line).substr(name_end + 2), ' ');
  if (fields.size() < 22) return std::nullopt;
  // Numbered as in proc(5).
  const auto field = [&](std::size_t number) { return std::stod(fields[number - 3]); };
  return ProcessInfo{
      .pid = std::stoi(line),
      .parent = static_cast<Pid>(field(4)),
      .group = static_cast<Pid>(field(5)),
      .session = static_cast<Pid>(field(6)),
      // A dead main thread shows as Z while the others still run, and still hold the GPU.
      .state = fields[0][0] == 'Z' && field(20) > 1 ? 'D' : fields[0][0],
      .cpu_seconds = (field(14) + field(15) + field(16) + field(17)) /
                     static_cast<double>(sysconf(_SC_CLK_TCK)),
  };
}

bool is_running_here(std::string_view program) {
  return std::ranges::any_of(try_list_directory("/proc"), [&](const std::string& pid) {
    // The link of another user's process, or of a dead one, cannot be followed.
    return trimmed(try_read_file(format("/proc/{}/comm", pid))) == program &&
           is_same_file(format("/proc/{}/ns/net", pid), "/proc/self/ns/net");
  });
}

ProcessTable::ProcessTable(const std::function<bool(Pid)>& leaves_out) {
  for (const std::string& name : try_list_directory("/proc")) {
    if (std::isdigit(static_cast<unsigned char>(name[0])) == 0) continue;
    if (leaves_out && leaves_out(std::stoi(name))) continue;
    if (const auto process = read_process("/proc/" + name)) processes_.push_back(*process);
  }
  std::ranges::sort(processes_, {}, &ProcessInfo::parent);
}

std::vector<ProcessInfo> ProcessTable::trees(const Predicate& is_root) const {
  std::vector<ProcessInfo> found;
  std::ranges::copy_if(processes_, std::back_inserter(found), is_root);
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Pid parent = found[next].pid;
    for (const auto& child :
         std::ranges::equal_range(processes_, parent, {}, &ProcessInfo::parent)) {
      if (!is_root(child)) found.push_back(child);
    }
  }
  return found;
}

std::vector<ProcessInfo> ProcessTable::tree(Pid root) const {
  return trees([root](const ProcessInfo& process) { return process.pid == root; });
}

bool kill_trees(const ProcessTable::Predicate& is_root, double seconds) {
  const double deadline = steady_now() + seconds;
  // Remembered, because a descendant is given another parent when its own dies.
  std::vector<Pid> dying;
  while (true) {
    const auto doomed = ProcessTable().trees([&](const ProcessInfo& process) {
      return is_root(process) || std::ranges::find(dying, process.pid) != dying.end();
    });
    dying.clear();
    for (const ProcessInfo& process : doomed) {
      if (process.state != 'Z' && kill(process.pid, SIGKILL) == 0) dying.push_back(process.pid);
    }
    if (dying.empty()) return true;
    if (steady_now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

int kill_descendants(Pid watched) {
  kill_trees([self = getpid()](const ProcessInfo& process) { return process.parent == self; }, 30);
  int watched_status = 0;
  while (const auto ended = reap_any_child()) {
    if (ended->pid == watched) watched_status = ended->status;
  }
  return watched_status;
}

}  // namespace stretto
