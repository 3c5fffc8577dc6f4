#include "worker/rank_environment.h"

#include <algorithm>

#include "core/text.h"

namespace stretto {
namespace {

const std::vector<std::string>& visible_gpus(const Launch& launch) {
  return launch.rank.world_size > 0 ? launch.rank.visible_gpus : launch.gpu_names;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> environment_for(const Launch& launch) {
  std::vector<std::pair<std::string, std::string>> variables = {
      {"CUDA_VISIBLE_DEVICES", join(visible_gpus(launch), ",")}};
  const Rank& rank = launch.rank;
  if (rank.world_size == 0) return variables;
  for (const auto& [name, number] : {std::pair{"RANK", rank.index},
                                     {"WORLD_SIZE", rank.world_size},
                                     {"LOCAL_RANK", rank.local_index},
                                     {"LOCAL_WORLD_SIZE", rank.local_size},
                                     {"NODE_RANK", rank.node_index},
                                     {"GROUP_RANK", rank.node_index},
                                     {"GROUP_WORLD_SIZE", rank.node_count},
                                     {"TORCHELASTIC_RESTART_COUNT", launch.attempt.number - 1}}) {
    variables.emplace_back(name, std::to_string(number));
  }
  variables.emplace_back("MASTER_ADDR", rank.master_address);
  variables.emplace_back("TORCHELASTIC_RUN_ID", launch.trial_id);
  // Rank 0 already serves the store, so a later init_process_group() must not start another.
  variables.emplace_back("TORCHELASTIC_USE_AGENT_STORE", "True");
  return variables;
}

std::vector<std::size_t> own_devices(const Launch& launch) {
  const std::vector<std::string>& visible = visible_gpus(launch);
  std::vector<std::size_t> positions;
  positions.reserve(launch.gpu_names.size());
  for (const std::string& name : launch.gpu_names)
    positions.push_back(
        static_cast<std::size_t>(std::ranges::find(visible, name) - visible.begin()));
  return positions;
}

}  // namespace stretto
