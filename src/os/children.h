// Forking, and waiting for children. A status is a wait status: an exit code or a signal.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/signals.h"

namespace stretto {

Pid own_pid();
Pid parent_pid();
// Returns 0 in the child, and -1, with errno set, if it fails.
Pid fork_process();
// Runs the function in a fork of this process, and says whether it was still running by then.
bool hangs_in_fork(const std::function<void()>& function, unsigned seconds);
// With 0, this process.
void make_group_leader(Pid process);
// A descendant whose parent dies becomes this process's child.
void adopt_orphans();
// It is sent when the thread that started this process ends. None turns that off.
void signal_at_parents_death(std::optional<Signal> signal);
// Makes the kernel prefer a process and its later children when it must kill for lack of memory.
enum class OomPreference : std::uint8_t { early, first };
void set_oom_preference(Pid process, OomPreference preference);

struct ChildExit {
  Pid pid = 0;
  int status = 0;
};
int wait_for_child(Pid child);
// Neither waits. They give none while the child, or every child, is alive.
std::optional<int> reap_child(Pid child);
std::optional<ChildExit> reap_any_child();
// Leaves the child unreaped, so that its id is not reused.
bool exits_cleanly_within(Pid child, double seconds);
// Living or not yet reaped. In a process that adopts orphans, none means no descendant at all.
bool has_children();
// Lets a child that has been stopped by a signal go on, and says whether it had been. With 0, any.
bool wake_if_stopped(Pid child);

// Returns nothing if a signal has ended the process.
std::optional<int> exit_code(int status);
// The number of the signal that has ended the process, or 0.
int fatal_signal(int status);
// "was killed by SIGKILL", "exited with status 3".
std::string describe_exit(int status);

}  // namespace stretto
