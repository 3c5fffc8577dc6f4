#include "os/cgroup.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/text.h"
#include "os/files.h"

namespace stretto {
namespace {

bool lists(const std::string& commas, std::string_view word) {
  const std::vector<std::string> words = split(commas, ',');
  return std::ranges::find(words, word) != words.end();
}

// The folders of this process's group and of those above it. The v2 hierarchy has no controller.
std::vector<std::string> group_folders(const std::string& root, std::string_view controller) {
  std::optional<std::string> group;
  for (const std::string& line : split(try_read_file(root + "/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() >= 3 &&
        (controller.empty() ? fields[1].empty() : lists(fields[1], controller))) {
      group = line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  std::vector<std::string> folders;
  if (!group) return folders;
  for (const std::string& line : split(try_read_file(root + "/proc/self/mountinfo"), '\n')) {
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (controller.empty() ? type != "cgroup2"
                           : type != "cgroup" || !lists(fields.back(), controller))
      continue;
    // In a container, the mount may show only a part of the hierarchy.
    const std::string& mounted = fields[3];
    std::string below =
        mounted != "/" && group->starts_with(mounted) ? group->substr(mounted.size()) : *group;
    while (true) {
      folders.push_back(format("{}{}{}", root, fields[4], below));
      if (below.find('/') == std::string::npos) break;
      below.erase(below.rfind('/'));
    }
  }
  return folders;
}

// "max", -1 and a missing file all mean no limit.
std::optional<double> positive_field(const std::string& path, std::size_t index = 0) {
  const std::vector<std::string> fields = split(try_read_file(path), ' ');
  const double number = index < fields.size() ? std::strtod(fields[index].c_str(), nullptr) : 0;
  return number > 0 ? std::optional(number) : std::nullopt;
}

void tighten(std::optional<double>& limit, std::optional<double> amount,
             std::optional<double> per = 1) {
  if (amount && per) limit = std::min(limit.value_or(*amount / *per), *amount / *per);
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  for (const std::string& folder : group_folders(root, "")) {
    tighten(limits.cpus, positive_field(folder + "/cpu.max"),
            positive_field(folder + "/cpu.max", 1));
    tighten(limits.memory_bytes, positive_field(folder + "/memory.max"));
  }
  for (const std::string& folder : group_folders(root, "cpu")) {
    tighten(limits.cpus, positive_field(folder + "/cpu.cfs_quota_us"),
            positive_field(folder + "/cpu.cfs_period_us"));
  }
  for (const std::string& folder : group_folders(root, "memory")) {
    tighten(limits.memory_bytes, positive_field(folder + "/memory.limit_in_bytes"));
  }
  return limits;
}

}  // namespace stretto
