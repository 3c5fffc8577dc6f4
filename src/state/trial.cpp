#include "state/trial.h"

#include <algorithm>
#include <cmath>

namespace stretto {

std::string Trial::path_in(const std::string& run_folder) const {
  return directory == "." ? run_folder : run_folder + "/" + directory;
}

bool Trial::keeps(std::uint32_t checkpoint) const {
  return std::ranges::binary_search(checkpoints, checkpoint, {}, &KeptCheckpoint::index);
}

const KeptCheckpoint* Trial::best_checkpoint(const Objective& objective) const {
  const KeptCheckpoint* found = nullptr;
  for (const KeptCheckpoint& kept : checkpoints) {
    if (objective.complete() && std::isfinite(kept.objective_value) &&
        (found == nullptr ||
         objective.score(kept.objective_value) > objective.score(found->objective_value)))
      found = &kept;
  }
  return found;
}

Outcome Trial::outcome() const {
  if (status == TrialStatus::failed) return Outcome::failed;
  if (status != TrialStatus::terminated) return Outcome::unfinished;
  if (completed()) return Outcome::completed;
  const bool by_scheduler =
      stop_reason == StopReason::scheduler || stop_reason == StopReason::not_promoted;
  return by_scheduler ? Outcome::pruned : Outcome::interrupted;
}

const Value& Trial::config_at(std::uint64_t sequence) const {
  const auto former =
      std::ranges::lower_bound(former_configs, sequence, {}, &FormerConfig::last_sequence);
  return former == former_configs.end() ? config : former->config;
}

std::string_view name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::unfinished: break;
    case Outcome::completed: return "completed";
    case Outcome::pruned: return "pruned";
    case Outcome::interrupted: return "interrupted";
    case Outcome::failed: return "failed";
  }
  return "unfinished";
}

std::string_view name_of(TrialStatus status) {
  switch (status) {
    case TrialStatus::pending: return "PENDING";
    case TrialStatus::running: return "RUNNING";
    case TrialStatus::paused: return "PAUSED";
    case TrialStatus::terminated: return "TERMINATED";
    case TrialStatus::failed: return "ERROR";
  }
  return "UNKNOWN";
}

}  // namespace stretto
