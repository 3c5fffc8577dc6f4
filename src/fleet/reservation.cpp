#include "fleet/reservation.h"

#include <algorithm>
#include <cmath>

#include "fleet/fleet.h"

namespace stretto {
namespace {

NodeSpec part_for(const NodeSpec& node, const Resources& each, std::uint64_t seats) {
  NamedQuantities quantities;
  for (const Amount& amount : Request{each, static_cast<std::uint32_t>(seats)}.total().amounts) {
    const double quantity = amount.quantity();
    quantities.emplace_back(amount.name, amount.name == kGpu ? std::ceil(quantity) : quantity);
  }
  return node_with(node.hostname, quantities);
}

}  // namespace

std::vector<NodeSpec> parts_to_reserve(std::vector<NodeSpec> free,
                                       const std::vector<NodeSpec>& held, const Demand& demand) {
  const Request& request = demand.request;
  if (!demand.is_known || request.empty() || request.is_elastic()) {
    std::erase_if(free, [](const NodeSpec& node) {
      return node.resources.units(kCpu) == 0 && node.resources.units(kGpu) == 0;
    });
    return free;
  }
  const auto ranks_on = [&](const NodeSpec& node) {
    return cluster_of({node}).capacity_for({request.each});
  };
  const std::uint64_t least = request.spread == Spread::strict_pack ? request.processes() : 1;
  std::erase_if(free, [&](const NodeSpec& node) { return ranks_on(node) < least; });
  std::ranges::stable_sort(free, std::greater(), ranks_on);

  Cluster reserved = cluster_of(held);
  const std::uint64_t all_ranks = demand.trials * request.processes();
  std::vector<NodeSpec> parts;
  for (const NodeSpec& node : free) {
    if (reserved.capacity_for(request) >= demand.trials) break;
    std::uint64_t seats = all_ranks - std::min(all_ranks, reserved.capacity_for({request.each}));
    if (request.spread == Spread::strict_spread) seats = demand.trials;
    if (request.spread == Spread::spread) {
      const std::uint64_t nodes_left = free.size() - parts.size();
      seats = (seats + nodes_left - 1) / nodes_left;
    }
    seats = std::clamp(seats, least, ranks_on(node)) / least * least;
    reserved.add_node(parts.emplace_back(part_for(node, request.each, seats)));
  }
  return parts;
}

}  // namespace stretto
