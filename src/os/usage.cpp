#include "os/usage.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

std::optional<std::uint64_t> labelled_number(const std::string& contents, std::string_view label,
                                             int base = 10) {
  const std::size_t start = contents.find(format("\n{}", label));
  if (start == std::string::npos) return std::nullopt;
  return std::strtoull(&contents[start + 1 + label.size()], nullptr, base);
}

std::string read_proc(Pid pid, std::string_view file) {
  return try_read_file(format("/proc/{}/{}", pid, file));
}

}  // namespace

double anonymous_bytes_at_most(Pid pid) {
  return 1024 *
         static_cast<double>(labelled_number(read_proc(pid, "status"), "RssAnon:").value_or(0));
}

double anonymous_bytes(Pid pid) {
  const auto kibibytes = labelled_number(read_proc(pid, "smaps_rollup"), "Pss_Anon:");
  // Kernels before 5.3 do not have the figure.
  return kibibytes ? 1024 * static_cast<double>(*kibibytes) : anonymous_bytes_at_most(pid);
}

double thread_count(Pid pid) {
  return static_cast<double>(labelled_number(read_proc(pid, "status"), "Threads:").value_or(0));
}

double available_memory_bytes() {
  const auto kibibytes = labelled_number(try_read_file("/proc/meminfo"), "MemAvailable:");
  return 1024 * static_cast<double>(kibibytes.value_or(0));
}

std::uint32_t runnable_threads(Pid pid) {
  const std::string tasks = format("/proc/{}/task/", pid);
  return static_cast<std::uint32_t>(
      std::ranges::count_if(try_list_directory(tasks), [&](const std::string& name) {
        const auto thread = read_process(tasks + name);
        return thread && thread->state == 'R';
      }));
}

bool has_gpu_open(Pid pid) {
  const std::string descriptors = format("/proc/{}/fd/", pid);
  return std::ranges::any_of(try_list_directory(descriptors), [&](const std::string& name) {
    std::array<char, 32> target{};
    if (readlink((descriptors + name).c_str(), target.data(), target.size() - 1) < 0) return false;
    // CUDA, ROCm and CUDA under WSL. Merely counting GPUs through NVML opens other devices.
    const std::string_view device = target.data();
    return device == "/dev/nvidia-uvm" || device == "/dev/kfd" || device == "/dev/dxg";
  });
}

std::optional<std::uint64_t> bytes_written(Pid pid) {
  return labelled_number(read_proc(pid, "io"), "wchar:");
}

void return_freed_memory() { malloc_trim(0); }

double allowed_cpus() {
  // One cpu_set_t holds only 1,024 CPUs.
  std::array<cpu_set_t, 16> mask{};
  const bool known = sched_getaffinity(0, sizeof mask, mask.data()) == 0;
  return static_cast<double>(known ? CPU_COUNT_S(sizeof mask, mask.data())
                                   : sysconf(_SC_NPROCESSORS_ONLN));
}

double physical_memory_bytes() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

bool handles_signal(Pid pid, Signal signal) {
  const std::uint64_t caught = labelled_number(read_proc(pid, "status"), "SigCgt:", 16).value_or(0);
  return ((caught >> static_cast<unsigned>(signal_number(signal) - 1)) & 1U) != 0;
}

std::uint64_t out_of_memory_kills() {
  return labelled_number(try_read_file("/proc/vmstat"), "oom_kill ").value_or(0);
}

}  // namespace stretto
