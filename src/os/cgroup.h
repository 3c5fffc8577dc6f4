#pragma once

#include <optional>
#include <string>

namespace stretto {

struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<double> memory_bytes;
};

// The tightest limits on this process or on any group above it, in cgroup v1 or v2. `root` is put
// in front of every path.
CgroupLimits read_cgroup_limits(const std::string& root = "");

}  // namespace stretto
