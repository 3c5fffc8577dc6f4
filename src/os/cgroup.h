#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stretto {

struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<double> memory_bytes;
};

// The tightest limits on this process or on any group above it, in cgroup v1 or v2. `root` is put
// in front of every path.
CgroupLimits read_cgroup_limits(const std::string& root = "");

// The memory of this machine, as far as this process's cgroups allow its use.
class MemoryGauge {
 public:
  MemoryGauge();

  double total() const { return total_; }
  // It counts cached files as free, as far as the kernel would readily drop them.
  double available() const;
  // So much should stay available for the system and for sudden needs.
  double margin() const { return total_ / 20; }
  // The limit on the threads of all our processes together.
  double most_threads() const { return most_threads_; }

 private:
  struct Group {
    double limit = 0;
    std::string usage_file;
    std::string statistics_file;
    std::string prefix;
  };

  std::vector<Group> groups_;
  double total_;
  double most_threads_;
};

}  // namespace stretto
