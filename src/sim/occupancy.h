#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "place/cluster.h"

namespace stretto::sim {

// One rank of one attempt.
using ProcessId = std::pair<AttemptId, std::uint32_t>;

struct Holding {
  NodeId node{};
  Resources request;
  std::vector<std::string> gpu_names;
};

// The referee's count of what is free. It is as plain as can be, and shares no logic with Cluster.
class Occupancy {
 public:
  void add(NodeId id, const NodeSpec& spec) {
    Node& node = nodes_[id];
    for (const Amount& amount : spec.resources.amounts) node.free[amount.name] = amount.units;
    for (const std::string& name : spec.gpu_names) node.gpus[name] = kWhole;
  }
  void remove(NodeId id) { nodes_.erase(id); }
  void clear() { nodes_.clear(); }
  bool empty() const { return nodes_.empty(); }

  // False if that is more than the node has, or the GPUs are not those that were asked for.
  bool take(const Holding& holding) {
    const std::int64_t gpu_units = holding.request.units(kGpu);
    return std::ssize(holding.gpu_names) == (gpu_units + kWhole - 1) / kWhole && add(holding, -1);
  }
  void give_back(const Holding& holding) { add(holding, 1); }

  // What is on them stays there, and nothing more fits.
  void lend_gpus(NodeId id, std::vector<std::string> names) {
    if (nodes_.contains(id)) nodes_[id].lent = std::move(names);
  }
  bool is_on_lent_gpu(const Holding& holding) const {
    const std::vector<std::string>& lent = nodes_.at(holding.node).lent;
    return std::ranges::find_first_of(lent, holding.gpu_names) != lent.end();
  }

  bool has_room(const Request& request) const {
    std::int64_t ranks = 0;
    for (const auto& [id, node] : nodes_) {
      std::int64_t here = ranks_on(node, request.each);
      if (request.spread == Spread::strict_spread) here = std::min<std::int64_t>(here, 1);
      ranks = request.spread == Spread::strict_pack ? std::max(ranks, here) : ranks + here;
    }
    return ranks >= request.processes();
  }

 private:
  struct Node {
    std::map<std::string, std::int64_t> free;
    std::map<std::string, std::int64_t> gpus;
    std::vector<std::string> lent;
  };

  static std::int64_t ranks_on(const Node& node, const Resources& each) {
    std::int64_t ranks = INT32_MAX;
    for (const Amount& wanted : each.amounts) {
      std::int64_t free = node.free.contains(wanted.name) ? node.free.at(wanted.name) : 0;
      if (wanted.name == kGpu) {
        const std::int64_t share = std::min(wanted.units, kWhole);
        free = 0;
        for (const auto& [name, left] : node.gpus)
          free += std::ranges::count(node.lent, name) > 0 ? 0 : left / share * share;
      }
      ranks = std::min(ranks, free / wanted.units);
    }
    return ranks;
  }

  bool add(const Holding& holding, std::int64_t sign) {
    const auto node = nodes_.find(holding.node);
    if (node == nodes_.end()) return false;
    std::int64_t least = 0;
    for (const Amount& amount : holding.request.amounts) {
      least = std::min(least, node->second.free[amount.name] += sign * amount.units);
    }
    const std::int64_t share = std::min(holding.request.units(kGpu), kWhole);
    for (const std::string& name : holding.gpu_names) {
      least = std::min(least, node->second.gpus[name] += sign * share);
    }
    return least == 0;
  }

  std::map<NodeId, Node> nodes_;
};

}  // namespace stretto::sim
