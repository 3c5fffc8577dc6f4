#include "os/cgroup.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "core/text.h"
#include "os/files.h"
#include "os/usage.h"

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

MemoryGauge::MemoryGauge()
    : total_(physical_memory_bytes()),
      most_threads_(positive_field("/proc/sys/kernel/pid_max").value_or(HUGE_VAL)) {
  const auto add = [&](const std::string& folder, const char* limit_file, const char* usage_file,
                       const char* prefix) {
    const double limit = positive_field(folder + limit_file).value_or(HUGE_VAL);
    if (limit < physical_memory_bytes())
      groups_.push_back({limit, folder + usage_file, folder + "/memory.stat", prefix});
  };
  const auto limit_threads = [&](const std::string& folder) {
    most_threads_ =
        std::min(most_threads_, positive_field(folder + "/pids.max").value_or(HUGE_VAL));
  };
  for (const std::string& folder : group_folders("", "")) {
    for (const char* file : {"/memory.max", "/memory.high"})
      add(folder, file, "/memory.current", "");
    limit_threads(folder);
  }
  for (const std::string& folder : group_folders("", "memory"))
    add(folder, "/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_");
  std::ranges::for_each(group_folders("", "pids"), limit_threads);
  if (const auto most = sysconf(_SC_CHILD_MAX); most > 0)
    most_threads_ = std::min(most_threads_, static_cast<double>(most));
  for (const Group& group : groups_) total_ = std::min(total_, group.limit);
}

double MemoryGauge::available() const {
  double least = available_memory_bytes();
  for (const Group& group : groups_) {
    const std::string statistics = try_read_file(group.statistics_file);
    const auto bytes_of = [&](std::string_view name) {
      const std::string label = format("\n{}{} ", group.prefix, name);
      const std::size_t at = statistics.find(label);
      return at == std::string::npos ? 0 : std::strtod(&statistics[at + label.size()], nullptr);
    };
    const double droppable = bytes_of("inactive_file") + (bytes_of("active_file") / 2);
    least = std::min(least, group.limit - positive_field(group.usage_file).value_or(0) + droppable);
  }
  return least;
}

}  // namespace stretto
