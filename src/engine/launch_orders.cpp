#include "engine/launch_orders.h"

#include <algorithm>
#include <span>

#include "core/random.h"
#include "core/text.h"
#include "diagnose/set_up.h"
#include "journal/layout.h"

namespace stretto {
namespace {

// `ranks` are those of one node.
void describe_neighbours(std::span<Launch> ranks, std::uint32_t node_index) {
  std::vector<std::string> visible;
  for (const Launch& launch : ranks) {
    for (const std::string& name : launch.gpu_names) {
      if (std::ranges::find(visible, name) == visible.end()) visible.push_back(name);
    }
  }
  for (std::uint32_t local = 0; local < ranks.size(); ++local) {
    Rank& rank = ranks[local].rank;
    rank.local_index = local;
    rank.local_size = static_cast<std::uint32_t>(ranks.size());
    rank.node_index = node_index;
    rank.visible_gpus = visible;
  }
}

void describe_gang(std::vector<Launch>& orders, const Trial& trial, const Cluster& cluster) {
  std::uint32_t nodes = 0;
  for (std::size_t first = 0, end = 0; first < orders.size(); first = end) {
    while (end < orders.size() && trial.placement[end].node == trial.placement[first].node) ++end;
    describe_neighbours(std::span(orders).subspan(first, end - first), nodes++);
  }
  const bool shares_gpus = std::ranges::any_of(orders, [](const Launch& order) {
    return order.rank.visible_gpus.size() < order.gpu_names.size() * order.rank.local_size;
  });
  for (std::uint32_t index = 0; index < orders.size(); ++index) {
    Rank& rank = orders[index].rank;
    rank.shares_gpus = shares_gpus;
    rank.index = index;
    rank.world_size = trial.granted().ranks;
    rank.node_count = nodes;
    rank.master_address = nodes == 1 ? "127.0.0.1" : cluster.spec(trial.node()).address;
    if (index > 0) orders[index].seed = Random(orders[0].seed).stream(index).bits();
  }
}

}  // namespace

std::string resume_path(const RunState& run, const Trial& trial, const std::string& folder) {
  const KeptCheckpoint* resumed = trial.resume_point();
  if (resumed == nullptr) return "";
  return format("{}/{}", run.trial(trial.resumes_from()).path_in(folder),
                checkpoint_name(resumed->index));
}

std::vector<Launch> launch_orders(const RunState& run, const Trial& trial,
                                  const std::string& folder) {
  std::vector<Launch> orders;
  orders.reserve(trial.placement.size());
  Launch& first = orders.emplace_back(Launch{.attempt = trial.attempt(),
                                             .trial_id = run.id_of(trial.id),
                                             .trial_name = run.name_of(trial),
                                             .trial_path = trial.path_in(folder),
                                             .config = trial.config,
                                             .request = trial.granted().each});
  const CheckpointPolicy& policy = run.settings().checkpoints;
  first.limits_checkpoints = policy.keep_per_trial || policy.keep_per_run;
  if (const KeptCheckpoint* resumed = trial.resume_point())
    first.resume = {resume_path(run, trial, folder), resumed->sequence, resumed->total_seconds};
  Random seeds = random_for(run.settings().trial_seed, SeedUse::trial,
                            index_of(trial.ancestor.value_or(trial.id)));
  // Finalists are compared on the same seeds, so that an easy split favours none of them.
  if (trial.rerun_of)
    seeds = random_for(run.settings().trial_seed, SeedUse::rerun, trial.rerun_round);
  // The same at each start, so that a split which the trial draws survives a pause.
  first.seed = seeds.stream(0).bits();
  first.trial_seed = seeds.bits();
  while (orders.size() < trial.placement.size()) orders.push_back(orders.front());

  orders.front().profiles = is_worth_profiling(run, trial);

  const Cluster& cluster = run.cluster();
  for (std::size_t rank = 0; rank < orders.size(); ++rank) {
    const RankPlacement& place = trial.placement[rank];
    for (const std::uint32_t gpu : place.gpus)
      orders[rank].gpu_names.push_back(cluster.spec(place.node).gpu_names.at(gpu));
  }
  if (trial.granted().is_gang()) describe_gang(orders, trial, cluster);
  return orders;
}

}  // namespace stretto
