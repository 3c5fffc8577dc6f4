// The cluster's choice of nodes and GPUs.
#include <algorithm>
#include <tuple>

#include "place/cluster.h"

namespace stretto {

// Fullest first. The search ends at a node with room for `enough`.
std::vector<Cluster::Share> Cluster::nodes_with_room(const Resources& each,
                                                     std::uint32_t enough) const {
  std::vector<Share> rooms;
  const Room wanted{each.units(kGpu), each.units(kCpu)};
  for (auto room = by_room_.lower_bound(wanted); room != by_room_.end();) {
    const std::uint32_t copies = free_copies(nodes_[index_of(room->node)], each);
    if (copies > 0) rooms.push_back({room->node, copies});
    if (copies >= enough) break;
    room = room->cpus < wanted.cpus ? by_room_.lower_bound({room->gpus, wanted.cpus})
                                    : std::next(room);
  }
  return rooms;
}

// The emptiest nodes first, and for the last ranks the fullest that holds them.
std::vector<Cluster::Share> Cluster::packed(std::vector<Share> rooms, std::uint32_t ranks) {
  std::ranges::stable_sort(rooms, {}, &Share::ranks);
  std::vector<Share> shares;
  for (; !rooms.empty(); rooms.pop_back()) {
    const auto last = std::ranges::lower_bound(rooms, ranks, {}, &Share::ranks);
    if (last != rooms.end()) {
      shares.push_back({last->node, ranks});
      return shares;
    }
    ranks -= shares.emplace_back(rooms.back()).ranks;
  }
  return {};
}

std::vector<Cluster::Share> Cluster::spread_out(std::vector<Share> rooms, std::uint32_t ranks) {
  std::ranges::stable_sort(rooms, {}, &Share::ranks);
  rooms.erase(rooms.begin(), rooms.end() - std::min<std::ptrdiff_t>(std::ssize(rooms), ranks));
  auto nodes_left = static_cast<std::uint32_t>(rooms.size());
  for (Share& room : rooms) ranks -= room.ranks = std::min(room.ranks, ranks / nodes_left--);
  return ranks == 0 ? rooms : std::vector<Share>();
}

std::vector<Cluster::Share> Cluster::share_out(const Request& request) const {
  const std::uint32_t ranks = request.processes();
  const bool spreads = request.spread == Spread::spread || request.spread == Spread::strict_spread;
  std::vector<Share> rooms = nodes_with_room(request.each, spreads ? UINT32_MAX : ranks);
  if (spreads) {
    if (request.spread == Spread::strict_spread && rooms.size() < ranks) return {};
    return spread_out(std::move(rooms), ranks);
  }
  if (!rooms.empty() && rooms.back().ranks >= ranks) {
    rooms = {{rooms.back().node, ranks}};
    return rooms;
  }
  if (request.spread == Spread::strict_pack) return {};
  return packed(std::move(rooms), ranks);
}

void Cluster::add_ranks(Placement& placement, Share share, const Resources& each) const {
  const std::int64_t units = each.units(kGpu);
  const std::int64_t of_one = std::min(units, kWhole);
  std::vector<std::int64_t> free;
  if (units > 0) free = nodes_[index_of(share.node)].gpu_free;
  // NCCL needs a GPU for each rank, so a gang's fractions share one only if they must.
  std::vector<std::uint32_t> ranks_on(free.size());
  const auto preference = [&](std::size_t gpu) {
    return std::tuple(free[gpu] < of_one, ranks_on[gpu], free[gpu]);
  };
  for (std::uint32_t rank = 0; rank < share.ranks; ++rank) {
    RankPlacement& place = placement.emplace_back(RankPlacement{share.node});
    for (std::int64_t taken = 0; taken < units; taken += of_one) {
      std::uint32_t best = 0;
      for (std::uint32_t gpu = 1; gpu < free.size(); ++gpu) {
        if (preference(gpu) < preference(best)) best = gpu;
      }
      free[best] -= of_one;
      ++ranks_on[best];
      place.gpus.push_back(best);
    }
  }
}

Placement Cluster::find(const Request& request) const {
  Placement placement;
  for (const Share& share : share_out(request)) add_ranks(placement, share, request.each);
  return placement;
}

Placement Cluster::find_on(NodeId node, const Resources& wanted,
                           const std::vector<std::uint32_t>& including) const {
  if (free_copies(nodes_.at(index_of(node)), wanted) == 0) return {};
  Placement placement;
  add_ranks(placement, {node, 1}, wanted);
  std::vector<std::uint32_t>& gpus = placement[0].gpus;
  const std::size_t count = gpus.size();
  for (const std::uint32_t gpu : including) std::erase(gpus, gpu);
  gpus.insert(gpus.begin(), including.begin(), including.end());
  gpus.resize(count);
  if (!is_free(wanted, placement[0])) placement.clear();
  return placement;
}

}  // namespace stretto
