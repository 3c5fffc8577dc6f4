// What a process is using, from /proc. One that has gone uses nothing.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace stretto {

// Memory that no file backs. The quick figure counts shared pages in full; the exact one divides
// them among their users (PSS), and costs a walk over the page tables.
double anonymous_bytes_at_most(pid_t pid);
double anonymous_bytes(pid_t pid);

// Threads that are running or waiting for a core.
std::uint32_t runnable_threads(pid_t pid);
bool has_gpu_open(pid_t pid);
bool handles_signal(pid_t pid, int signal);
// How many processes the kernel has killed for lack of memory, since it started.
std::uint64_t out_of_memory_kills();

}  // namespace stretto
