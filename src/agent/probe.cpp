#include "agent/probe.h"

#include <algorithm>
#include <cmath>

#include "agent/gpus.h"
#include "core/error.h"
#include "os/cgroup.h"
#include "os/network.h"
#include "os/process.h"
#include "os/usage.h"

namespace stretto {
namespace {

double usable_cpus(const CgroupLimits& limits) {
  const double cpus = allowed_cpus();
  return std::max(1.0, std::floor(std::min(cpus, limits.cpus.value_or(cpus))));
}

double usable_memory(const CgroupLimits& limits) {
  const double physical = physical_memory_bytes();
  return std::min(physical, limits.memory_bytes.value_or(physical));
}

}  // namespace

NodeSpec probe_node(const Declared& declared) {
  for (const auto& [name, quantity] : declared.custom) {
    require(name != kCpu && name != kGpu && name != kMemory && name != "cpu" && name != "gpu",
            "{} is for custom resources. Declare '{}' with {}, {} or {}.",
            setting_name("resources"), name, setting_name("num_cpus"), setting_name("num_gpus"),
            setting_name("memory"));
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
