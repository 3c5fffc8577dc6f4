#include "state/trial.h"

#include <algorithm>

namespace stretto {

std::string Trial::path_in(const std::string& experiment_folder) const {
  return directory == "." ? experiment_folder : experiment_folder + "/" + directory;
}

bool Trial::keeps(std::uint32_t checkpoint) const {
  return std::ranges::binary_search(checkpoints, checkpoint, {}, &KeptCheckpoint::index);
}

const Value& Trial::config_at(std::uint64_t row_sequence) const {
  const auto former =
      std::ranges::lower_bound(former_configs, row_sequence, {}, &FormerConfig::last_sequence);
  return former == former_configs.end() ? config : former->config;
}

}  // namespace stretto
