#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/ids.h"
#include "place/request.h"

namespace stretto {

struct NodeSpec {
  std::string hostname;
  std::string address;
  Resources resources;
  // What CUDA_VISIBLE_DEVICES calls each of the node's GPUs.
  std::vector<std::string> gpu_names;
};

// Its GPUs are named by their numbers.
NodeSpec node_with(std::string hostname, const NamedQuantities& quantities);

// Where one process runs.
struct RankPlacement {
  NodeId node{};
  // Positions in the node's gpu_names.
  std::vector<std::uint32_t> gpus;
};

// A place for each rank, in order. The ranks of one node lie next to each other.
using Placement = std::vector<RankPlacement>;

// Who has how much free. What one process asks for is always met from a single node.
class Cluster {
 public:
  NodeId add_node(NodeSpec spec);
  // The node keeps its id and its spec, and takes no more work.
  void remove_node(NodeId id);
  // A GPU that is not usable keeps its position and its name, and is not counted in the spec.
  void set_gpu_usable(NodeId id, std::uint32_t gpu, bool usable);
  bool is_gpu_usable(NodeId id, std::uint32_t gpu) const {
    return !nodes_.at(index_of(id)).gpus_set_aside.contains(gpu);
  }
  // Whether the request could still be met without that GPU.
  bool can_spare_gpu(NodeId id, std::uint32_t gpu, const Request& request) const;

  std::size_t node_count() const { return nodes_.size(); }
  bool is_up(NodeId node) const { return nodes_.at(index_of(node)).up; }
  bool are_all_up(const Placement& placement) const;
  std::size_t up_count() const { return by_room_.size(); }
  bool any_up() const { return !by_room_.empty(); }
  const NodeSpec& spec(NodeId node) const { return nodes_.at(index_of(node)).spec; }

  // Picks the fullest node and GPU that fit, which leaves room for larger requests, and for a gang
  // as few nodes as can hold it now. Empty if there is no room.
  Placement find(const Request& request) const;
  // One place, whose first GPUs are those in `including`.
  Placement find_on(NodeId node, const Resources& wanted,
                    const std::vector<std::uint32_t>& including) const;
  bool has_room(const Request& request) const { return !share_out(request).empty(); }
  // Whether acquire() would succeed, for a placement without GPUs.
  bool has_room_at(const Resources& each, const Placement& placement) const;
  // False, and nothing changes, if the placement does not have room.
  bool acquire(const Resources& each, const Placement& placement);
  void release(const Resources& each, const Placement& placement);
  // Returns the cluster as it would be once that placement is released.
  Cluster without(const Resources& each, const Placement& placement) const;

  // How many such requests the nodes that are up could hold at once, if empty.
  std::uint64_t capacity_for(const Request& request) const;
  Resources total() const;
  Resources available() const;
  bool any_cpu_or_gpu_free() const;
  std::int64_t free_units(std::string_view name) const;

  // The part of a request that is not free on the node that comes closest, with what is free.
  struct Shortfall {
    Amount wanted;
    Amount available;
  };
  std::optional<Shortfall> shortfall(const Request& request) const;

  // Why no node could hold the request even when empty, and what to do; none if one could.
  // Where CPUs or GPUs are too few, the advice is to declare more, unless another is given.
  std::optional<std::string> refusal(const Request& request, std::string_view advice = {}) const;

 private:
  struct Node {
    NodeSpec spec;
    bool up = true;
    // Unlike other Resources, this keeps its zeros.
    Resources free;
    std::vector<std::int64_t> gpu_free;
    // How much of each would be free. In gpu_free, they have nothing.
    std::map<std::uint32_t, std::int64_t> gpus_set_aside;
  };

  struct Room {
    std::int64_t gpus = 0;
    std::int64_t cpus = 0;
    NodeId node{};

    auto operator<=>(const Room&) const = default;
  };

  // Nodes that have the same resources.
  struct Shape {
    Resources resources;
    std::uint64_t up = 0;
  };

  // How many ranks go to a node.
  struct Share {
    NodeId node{};
    std::uint32_t ranks = 0;
  };

  std::vector<Share> share_out(const Request& request) const;
  std::vector<Share> nodes_with_room(const Resources& each, std::uint32_t enough) const;
  static std::vector<Share> packed(std::vector<Share> rooms, std::uint32_t ranks);
  static std::vector<Share> spread_out(std::vector<Share> rooms, std::uint32_t ranks);
  void add_ranks(Placement& placement, Share share, const Resources& each) const;
  void add_free_gpus(NodeId id, std::int64_t units);
  bool is_free(const Resources& each, const RankPlacement& place) const;
  std::string gang_refusal(const Request& request) const;
  void count_free(const Resources& resources, std::int64_t sign);
  Room room_of(NodeId node) const;
  Shape& shape_of(const Node& node);
  static std::int64_t usable(const Node& node, const Amount& wanted);
  static std::uint32_t free_copies(const Node& node, const Resources& each);
  void adjust(const Resources& each, const RankPlacement& place, std::int64_t sign);
  template <typename Select>
  Resources sum(Select select) const;

  std::vector<Node> nodes_;
  // These two spare a placement from looking at every node. The first has the nodes that are up.
  std::set<Room> by_room_;
  std::vector<Shape> shapes_;
  // Over the nodes that are up.
  std::int64_t free_cpus_ = 0;
  std::int64_t free_gpus_ = 0;
};

}  // namespace stretto
