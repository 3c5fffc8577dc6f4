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

std::vector<Request> requests_for_autoscaler(const std::vector<NodeSpec>& held,
                                             const Demand& demand) {
  constexpr std::uint64_t kLeastStep = 8;
  constexpr std::uint64_t kMostStep = 128;
  const Request& request = demand.request;
  if (request.empty()) return {};
  const bool is_whole = request.is_gang() && (request.spread == Spread::strict_pack ||
                                              request.spread == Spread::strict_spread);
  const Request unit = is_whole ? request : Request{request.each};
  const std::uint64_t per_trial = is_whole ? 1 : request.processes();
  const std::uint64_t had = cluster_of(held).capacity_for(unit);
  const std::uint64_t wanted = std::min<std::uint64_t>(demand.trials, UINT32_MAX) * per_trial;
  const std::uint64_t step = std::max(per_trial, std::clamp(had, kLeastStep, kMostStep));
  return std::vector(
      std::min(wanted - std::min(wanted, had), step),
      is_whole && request.spread == Spread::strict_pack ? Request{request.total()} : unit);
}

}  // namespace stretto
