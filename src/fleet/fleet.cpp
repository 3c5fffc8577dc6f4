#include "fleet/fleet.h"

#include <algorithm>

namespace stretto {

Cluster cluster_of(const std::vector<NodeSpec>& nodes) {
  Cluster cluster;
  for (const NodeSpec& node : nodes) cluster.add_node(node);
  return cluster;
}

Setup setup_for(const NodeSpec& node, const RunState& run, const FleetOptions& options) {
  constexpr std::uint64_t kMostSpares = 4;
  const Request& request = run.settings().request;
  const std::uint64_t seats = cluster_of({node}).capacity_for({request.each});
  const std::uint64_t planned = run.planned_trials().value_or(UINT64_MAX);
  // A spare is worth its memory only if some trial will have to wait for a slot.
  const bool spares_pay = !options.reuse_workers && (planned > seats / request.processes() ||
                                                     request.empty() || request.is_elastic());
  return {.release = STRETTO_VERSION,
          .worker_command = options.worker_command,
          .environment = options.worker_environment,
          .usual_request = request.each,
          .spares = static_cast<std::uint32_t>(spares_pay ? std::min(seats, kMostSpares) : 0),
          .suspended_memory = run.settings().suspended_memory,
          .cache_memory = run.settings().cache_memory,
          .kept_command = options.kept_command};
}

}  // namespace stretto
