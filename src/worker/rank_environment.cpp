#include "worker/rank_environment.h"

#include <algorithm>

#include "core/text.h"
#include "os/process.h"
#include "os/variables.h"

namespace stretto {

std::vector<std::pair<std::string, std::string>> environment_for(const Launch& launch,
                                                                 bool sees_gangs_gpus) {
  const Rank& rank = launch.rank;
  std::vector<std::pair<std::string, std::string>> variables;
  variables.reserve(launch.environment.size());
  for (const std::string& variable : launch.environment)
    variables.emplace_back(variable_name(variable), variable_value(variable));
  if (rank.added) variables.emplace_back("LOCAL_RANK", std::to_string(rank.index));
  if (!launch.gpu_names.empty() || !launch.gpus_chosen) {
    const std::string gpus =
        join(sees_gangs_gpus && rank.world_size > 0 ? rank.visible_gpus : launch.gpu_names, ",");
    variables.emplace_back("CUDA_VISIBLE_DEVICES", gpus);
    // ROCm reads CUDA's variable only where its own is not set.
    if (get_env("HIP_VISIBLE_DEVICES")) variables.emplace_back("HIP_VISIBLE_DEVICES", gpus);
  }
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
  const std::vector<std::string> visible = split(get_env("CUDA_VISIBLE_DEVICES").value_or(""), ',');
  std::vector<std::size_t> positions;
  for (const std::string& name : launch.gpu_names) {
    if (const auto found = std::ranges::find(visible, name); found != visible.end())
      positions.push_back(static_cast<std::size_t>(found - visible.begin()));
  }
  // The trial has named other GPUs itself.
  if (positions.empty()) positions.push_back(0);
  return positions;
}

}  // namespace stretto
