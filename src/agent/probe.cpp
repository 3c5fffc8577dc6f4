#include "agent/probe.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "agent/cgroup.h"
#include "agent/gpus.h"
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

}  // namespace

NodeSpec probe_node(const Declared& declared) {
  for (const auto& [name, quantity] : declared.custom) {
    require(name != kCpu && name != kGpu && name != kMemory && name != "cpu" && name != "gpu",
            "resources= is for custom resources. Declare '{}' with num_cpus, num_gpus or memory.",
            name);
  }
  const CgroupLimits limits = read_cgroup_limits();
  NodeSpec node{.hostname = host_name(),
                .address = interfaces().front().address,
                .gpu_names = find_gpus(declared.gpus)};
  NamedQuantities quantities = declared.custom;
  quantities.emplace_back(kCpu, declared.cpus.value_or(usable_cpus(limits)));
  quantities.emplace_back(kGpu, static_cast<double>(node.gpu_names.size()));
  quantities.emplace_back(kMemory, declared.memory_bytes.value_or(usable_memory(limits)));
  node.resources = make_resources(quantities);
  return node;
}

}  // namespace stretto
