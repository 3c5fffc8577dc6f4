// Starting, finding and ending processes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "os/children.h"
#include "os/fd.h"

namespace stretto {

// In any process, this path leads to the program that it runs.
constexpr std::string_view kOwnExecutable = "/proc/self/exe";

struct SpawnOptions {
  std::vector<std::string> command;
  // NAME=value.
  std::vector<std::string> environment;
  // Our descriptor, and the number that it has in the child. Standard input is /dev/null.
  std::vector<std::pair<int, int>> descriptors;
  // In a session of its own, the child gets none of the terminal's signals.
  bool new_session = false;
  // Otherwise it leads a process group of its own.
  bool same_group = false;
};

Pid spawn(const SpawnOptions& options);
std::vector<std::string> current_environment();
// The executable file that spawn() would run for this name.
std::optional<std::string> find_program(const std::string& name);
// Returns nothing if the variable is unset or empty.
std::optional<std::string> get_env(const char* name);
void unset_env(const char* name);
std::string host_name();
// It leads to the program that the process runs, even if that file has been replaced.
std::string executable_of(Pid process);
// Another process can open the descriptor's file by this path.
std::string descriptor_path(Pid process, int fd);
std::size_t descriptor_limit();
// Each worker takes three descriptors and each node one, and 1,024 is a common default.
void raise_descriptor_limit();

struct Completed {
  int status = 0;
  // Both streams.
  std::string output;
};
// Runs a program to its end, with `input` on its standard input.
Completed run_program(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment, std::string_view input = "");
// Makes a file that can be a program's standard input.
Fd file_holding(std::string_view contents);

struct ProcessInfo {
  Pid pid = 0;
  Pid parent = 0;
  Pid group = 0;
  Pid session = 0;
  // R is running or ready to, S asleep, D waiting on a device, T stopped, Z dead.
  char state = 0;
  double cpu_seconds = 0;
};

std::optional<ProcessInfo> read_process(Pid process);
// Empty if the process has gone.
std::vector<std::string> command_of(Pid process);
// `directory` is that of a process or of a thread, under /proc.
std::optional<ProcessInfo> read_process(const std::string& directory);

// Whether this user runs a program of that name, in this process's network.
bool is_running_here(std::string_view program);

// A snapshot of the machine's processes.
class ProcessTable {
 public:
  using Predicate = std::function<bool(const ProcessInfo&)>;

  // It saves the time of reading those that are to be left out.
  explicit ProcessTable(const std::function<bool(Pid)>& leaves_out = nullptr);

  // The matching processes and their descendants, parents first.
  std::vector<ProcessInfo> trees(const Predicate& is_root) const;
  std::vector<ProcessInfo> tree(Pid root) const;

 private:
  // Sorted by parent.
  std::vector<ProcessInfo> processes_;
};

// Kills the matching processes with all their descendants, and returns once none of them is alive.
// Gives up, and returns false, after `seconds`: a process in a driver call may be slow to die.
bool kill_trees(const ProcessTable::Predicate& is_root, double seconds);
// Kills and reaps every descendant of this process. Returns the wait status of `watched`.
int kill_descendants(Pid watched = 0);

}  // namespace stretto
