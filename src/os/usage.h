// What a process is using, from /proc. One that has gone uses nothing.
#pragma once

#include <cstdint>
#include <optional>

#include "os/signals.h"

namespace stretto {

// Memory that no file backs. The quick figure counts shared pages in full; the exact one divides
// them among their users (PSS), and costs a walk over the page tables.
double anonymous_bytes_at_most(Pid pid);
double anonymous_bytes(Pid pid);

double thread_count(Pid pid);
// Threads that are running or waiting for a core.
std::uint32_t runnable_threads(Pid pid);
bool has_gpu_open(Pid pid);
bool handles_signal(Pid pid, Signal signal);
// To files, pipes and sockets, since it started. None if it has gone.
std::optional<std::uint64_t> bytes_written(Pid pid);

// Gives the system back what this process has freed. It takes some milliseconds.
void return_freed_memory();

// The CPUs that this process may run on.
double allowed_cpus();
double physical_memory_bytes();
// What the kernel estimates that programs could still get without swapping.
double available_memory_bytes();
// How many processes the kernel has killed for lack of memory, since it started.
std::uint64_t out_of_memory_kills();

}  // namespace stretto
