#include "state/trial.h"

#include <algorithm>
#include <cmath>

namespace stretto {

std::string Trial::path_in(const std::string& experiment_folder) const {
  return directory == "." ? experiment_folder : experiment_folder + "/" + directory;
}

bool Trial::keeps(std::uint32_t checkpoint) const {
  return std::ranges::binary_search(checkpoints, checkpoint, {}, &KeptCheckpoint::index);
}

const KeptCheckpoint* Trial::best_checkpoint(const Objective& objective) const {
  const KeptCheckpoint* found = nullptr;
  for (const KeptCheckpoint& kept : checkpoints) {
    if (objective.complete() && std::isfinite(kept.objective_score) &&
        (found == nullptr ||
         objective.merit(kept.objective_score) > objective.merit(found->objective_score)))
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

const Value& Trial::config_at(std::uint64_t row_sequence) const {
  const auto former =
      std::ranges::lower_bound(former_configs, row_sequence, {}, &FormerConfig::last_sequence);
  return former == former_configs.end() ? config : former->config;
}

}  // namespace stretto
