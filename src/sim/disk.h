#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/ids.h"
#include "core/text.h"
#include "journal/layout.h"

namespace stretto::sim {

constexpr std::string_view kFolder = "run";

// What a checkpoint holds. The process and the position name the report that it was saved with.
struct Snapshot {
  std::int32_t pid = 0;
  std::uint64_t sequence = 0;
  double weights = 0;
};

// The run's folder, which outlives drivers and nodes.
struct Disk {
  std::vector<std::string> segments;
  std::map<AttemptId, Snapshot> staged;
  // The keys are paths.
  boost::unordered_flat_map<std::string, Snapshot> checkpoints;
};

inline std::string trial_directory(TrialId trial) { return std::to_string(index_of(trial)); }

inline std::string checkpoint_path(TrialId trial, std::uint32_t index) {
  return format("{}/{}/{}", kFolder, trial_directory(trial), checkpoint_name(index));
}

}  // namespace stretto::sim
