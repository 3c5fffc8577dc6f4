#include "agent/probe.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "agent/cgroup.h"
#include "core/error.h"
#include "os/network.h"
#include "os/process.h"

namespace stretto {
namespace {

double usable_cpus(const CgroupLimits& limits) {
  // One cpu_set_t holds only 1,024 CPUs.
  std::array<cpu_set_t, 16> mask{};
  const bool known = sched_getaffinity(0, sizeof mask, mask.data()) == 0;
  const auto cpus = static_cast<double>(known ? CPU_COUNT_S(sizeof mask, mask.data())
                                              : sysconf(_SC_NPROCESSORS_ONLN));
  return std::max(1.0, std::floor(std::min(cpus, limits.cpus.value_or(cpus))));
}

double usable_memory(const CgroupLimits& limits) {
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return std::min(physical, limits.memory_bytes.value_or(physical));
}

// NVML comes with the driver, so it is loaded at run time. Unlike CUDA, it does not spoil forking.
unsigned count_nvidia_gpus() {
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (nvml == nullptr) return 0;
  const auto initialise = reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlInit_v2"));
  const auto get_count = reinterpret_cast<int (*)(unsigned*)>(dlsym(nvml, "nvmlDeviceGetCount_v2"));
  const auto shut_down = reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlShutdown"));
  unsigned count = 0;
  if (initialise != nullptr && get_count != nullptr && shut_down != nullptr && initialise() == 0) {
    if (get_count(&count) != 0) count = 0;
    shut_down();
  }
  dlclose(nvml);
  return count;
}

// As CUDA reads the variable: the list ends at the first entry that names no device.
std::vector<std::string> visible_gpus(std::string_view listed, unsigned installed) {
  std::vector<std::string> names;
  for (std::string name : split(listed, ',')) {
    std::erase(name, ' ');
    unsigned index = installed;
    const auto parsed = std::from_chars(name.data(), name.data() + name.size(), index);
    const bool by_index = parsed.ptr == name.data() + name.size() && index < installed;
    const bool by_uuid = installed > 0 && (name.starts_with("GPU-") || name.starts_with("MIG-"));
    if ((!by_index && !by_uuid) || std::ranges::find(names, name) != names.end()) break;
    names.push_back(name);
  }
  return names;
}

std::vector<std::string> gpu_names(std::optional<double> declared) {
  require(!declared || (*declared >= 0 && *declared <= 65536 && *declared == std::floor(*declared)),
          "num_gpus must be a whole number from 0 to 65536, not {:g}.", declared.value_or(0));
  const unsigned count = declared ? static_cast<unsigned>(*declared) : count_nvidia_gpus();
  const char* listed = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<std::string> names;
  if (listed == nullptr) {
    for (unsigned index = 0; index < count; ++index) names.push_back(std::to_string(index));
    return names;
  }
  names = visible_gpus(listed, declared ? UINT32_MAX : count);
  if (!declared) return names;
  require(
      names.size() >= count,
      R"(num_gpus is {}, but CUDA_VISIBLE_DEVICES="{}" shows {}. Lower num_gpus, or change or unset the variable.)",
      count, listed, names.size());
  names.resize(count);
  return names;
}

}  // namespace

std::vector<std::string> assigned_gpus() {
  return visible_gpus(variable("CUDA_VISIBLE_DEVICES").value_or(""), UINT32_MAX);
}

NodeSpec probe_node(const Declared& declared) {
  for (const auto& [name, quantity] : declared.custom) {
    require(name != kCpu && name != kGpu && name != kMemory && name != "cpu" && name != "gpu",
            "resources= is for custom resources. Declare '{}' with num_cpus, num_gpus or memory.",
            name);
  }
  const CgroupLimits limits = read_cgroup_limits();
  NodeSpec node{.hostname = host_name(),
                .address = interfaces().front().address,
                .gpu_names = gpu_names(declared.gpus)};
  NamedQuantities quantities = declared.custom;
  quantities.emplace_back(kCpu, declared.cpus.value_or(usable_cpus(limits)));
  quantities.emplace_back(kGpu, static_cast<double>(node.gpu_names.size()));
  quantities.emplace_back(kMemory, declared.memory_bytes.value_or(usable_memory(limits)));
  node.resources = make_resources(quantities);
  return node;
}

}  // namespace stretto
