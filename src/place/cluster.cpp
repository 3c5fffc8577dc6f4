#include "place/cluster.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.h"
#include "core/limits.h"

namespace stretto {
namespace {

std::uint64_t copies_in(const Resources& node, const Resources& request) {
  std::int64_t copies = std::numeric_limits<std::int32_t>::max();
  for (const Amount& wanted : request.amounts) {
    const std::int64_t total = node.units(wanted.name);
    const bool shares_a_gpu = wanted.name == kGpu && wanted.units < kWhole;
    copies = std::min(
        copies, shares_a_gpu ? total / kWhole * (kWhole / wanted.units) : total / wanted.units);
  }
  return static_cast<std::uint64_t>(copies);
}

std::string remedy(const Amount& wanted, const NodeSpec& node, std::string_view advice) {
  if (!advice.empty() && (wanted.name == kCpu || wanted.name == kGpu)) return std::string(advice);
  if (wanted.name == kMemory) return "Ask for less; memory is counted in bytes.";
  if (wanted.name == kCpu) {
    return format("Ask for fewer, or oversubscribe with {}.",
                  setting_name("num_cpus", format("{:g}", wanted.quantity())));
  }
  if (wanted.name == kGpu) {
    return format("Ask for fewer, check CUDA_VISIBLE_DEVICES, or declare GPUs with {}.",
                  setting_name("num_gpus", "..."));
  }
  if (node.resources.units(wanted.name) > 0) return "Ask for less.";
  for (const std::string_view builtin : {"cpu", "gpu", "memory"}) {
    if (looks_misspelt(wanted.name, builtin) || wanted.name == format("num_{}s", builtin)) {
      return format("Did you mean '{}'?", builtin);
    }
  }
  return format(
      "Declare it with {}.",
      setting_name("resources", format(R"({{"{}": {:g}}})", wanted.name, wanted.quantity())));
}

}  // namespace

NodeSpec node_with(std::string hostname, const NamedQuantities& quantities) {
  NodeSpec node{.hostname = std::move(hostname), .resources = make_resources(quantities)};
  while (std::ssize(node.gpu_names) < node.resources.units(kGpu) / kWhole)
    node.gpu_names.push_back(std::to_string(node.gpu_names.size()));
  return node;
}

NodeId Cluster::add_node(NodeSpec spec) {
  Node& node = nodes_.emplace_back();
  node.free = spec.resources;
  node.gpu_free.assign(spec.gpu_names.size(), kWhole);
  node.spec = std::move(spec);
  const auto id = static_cast<NodeId>(nodes_.size() - 1);
  by_room_.insert(room_of(id));
  ++shape_of(node).up;
  count_free(node.free, 1);
  return id;
}

void Cluster::remove_node(NodeId id) {
  Node& node = nodes_.at(index_of(id));
  if (!std::exchange(node.up, false)) return;
  by_room_.erase(room_of(id));
  --shape_of(node).up;
  count_free(node.free, -1);
}

void Cluster::set_gpu_usable(NodeId id, std::uint32_t gpu, bool usable) {
  if (usable == is_gpu_usable(id, gpu)) return;
  Node& node = nodes_.at(index_of(id));
  const std::int64_t before = node.gpu_free.at(gpu);
  if (!usable) node.gpus_set_aside[gpu] = before;
  node.gpu_free[gpu] = usable ? node.gpus_set_aside.extract(gpu).mapped() : 0;
  add_free_gpus(id, node.gpu_free[gpu] - before);
  if (node.up) --shape_of(node).up;
  for (Amount& amount : node.spec.resources.amounts) {
    if (amount.name == kGpu) amount.units += usable ? kWhole : -kWhole;
  }
  if (node.up) ++shape_of(node).up;
}

bool Cluster::can_spare_gpu(NodeId id, std::uint32_t gpu, const Request& request) const {
  Cluster after = *this;
  after.set_gpu_usable(id, gpu, false);
  return after.capacity_for(request) > 0;
}

void Cluster::add_free_gpus(NodeId id, std::int64_t units) {
  adjust({{{std::string(kGpu), units}}}, {id}, 1);
}

void Cluster::count_free(const Resources& resources, std::int64_t sign) {
  free_cpus_ += sign * resources.units(kCpu);
  free_gpus_ += sign * resources.units(kGpu);
}

std::int64_t Cluster::free_units(std::string_view name) const {
  if (name == kCpu) return free_cpus_;
  return name == kGpu ? free_gpus_ : available().units(name);
}

Cluster::Room Cluster::room_of(NodeId node) const {
  const Resources& free = nodes_[index_of(node)].free;
  return {free.units(kGpu), free.units(kCpu), node};
}

Cluster::Shape& Cluster::shape_of(const Node& node) {
  const auto known = std::ranges::find(shapes_, node.spec.resources, &Shape::resources);
  return known != shapes_.end() ? *known : shapes_.emplace_back(Shape{node.spec.resources});
}

bool Cluster::are_all_up(const Placement& placement) const {
  return std::ranges::all_of(placement,
                             [&](const RankPlacement& rank) { return is_up(rank.node); });
}

bool Cluster::any_cpu_or_gpu_free() const {
  return any_up() && (by_room_.rbegin()->gpus > 0 || by_room_.rbegin()->cpus > 0);
}

std::int64_t Cluster::usable(const Node& node, const Amount& wanted) {
  if (wanted.name != kGpu) return node.free.units(wanted.name);
  if (wanted.units >= kWhole) return std::ranges::count(node.gpu_free, kWhole) * kWhole;
  return node.gpu_free.empty() ? 0 : std::ranges::max(node.gpu_free);
}

std::uint32_t Cluster::free_copies(const Node& node, const Resources& each) {
  std::int64_t copies = node.up ? kMaxRanks : 0;
  for (const Amount& wanted : each.amounts) {
    std::int64_t fit = 0;
    if (wanted.name == kGpu && wanted.units < kWhole) {
      for (const std::int64_t free : node.gpu_free) fit += free / wanted.units;
    } else {
      fit = usable(node, wanted) / wanted.units;
    }
    copies = std::min(copies, fit);
  }
  return static_cast<std::uint32_t>(copies);
}

bool Cluster::is_free(const Resources& each, const RankPlacement& place) const {
  if (index_of(place.node) >= nodes_.size()) return false;
  const Node& node = nodes_[index_of(place.node)];
  const std::int64_t share = std::min(each.units(kGpu), kWhole);
  const auto is_usable = [&](std::uint32_t gpu) {
    return gpu < node.gpu_free.size() && node.gpu_free[gpu] >= share &&
           std::ranges::count(place.gpus, gpu) == 1;
  };
  return free_copies(node, each) > 0 && std::ssize(place.gpus) * share == each.units(kGpu) &&
         std::ranges::all_of(place.gpus, is_usable);
}

bool Cluster::has_room_at(const Resources& each, const Placement& placement) const {
  return std::ranges::all_of(placement, [&](const RankPlacement& place) {
    const auto ranks = std::ranges::count(placement, place.node, &RankPlacement::node);
    return is_up(place.node) && free_copies(nodes_[index_of(place.node)], each) >= ranks;
  });
}

bool Cluster::acquire(const Resources& each, const Placement& placement) {
  for (auto place = placement.begin(); place != placement.end(); ++place) {
    if (!is_free(each, *place)) {
      release(each, {placement.begin(), place});
      return false;
    }
    adjust(each, *place, -1);
  }
  return true;
}

Cluster Cluster::without(const Resources& each, const Placement& placement) const {
  Cluster after = *this;
  after.release(each, placement);
  return after;
}

void Cluster::release(const Resources& each, const Placement& placement) {
  for (const RankPlacement& place : placement) adjust(each, place, 1);
}

void Cluster::adjust(const Resources& each, const RankPlacement& place, std::int64_t sign) {
  Node& node = nodes_.at(index_of(place.node));
  auto room = by_room_.extract(room_of(place.node));
  for (Amount& amount : node.free.amounts) amount.units += sign * each.units(amount.name);
  if (room) {
    count_free(each, sign);
    room.value() = room_of(place.node);
    by_room_.insert(std::move(room));
  }
  for (const std::uint32_t gpu : place.gpus) {
    const std::int64_t units = sign * std::min(each.units(kGpu), kWhole);
    if (is_gpu_usable(place.node, gpu)) {
      node.gpu_free.at(gpu) += units;
    } else {
      node.gpus_set_aside[gpu] += units;
      add_free_gpus(place.node, -units);
    }
  }
}

std::uint64_t Cluster::capacity_for(const Request& request) const {
  const std::uint64_t ranks = request.processes();
  std::uint64_t places = 0;
  std::uint64_t nodes = 0;
  for (const Shape& shape : shapes_) {
    const std::uint64_t copies = copies_in(shape.resources, request.each);
    places += shape.up * (request.spread == Spread::strict_pack ? copies / ranks * ranks : copies);
    nodes += copies > 0 ? shape.up : 0;
  }
  return request.spread == Spread::strict_spread && nodes < ranks ? 0 : places / ranks;
}

template <typename Select>
Resources Cluster::sum(Select select) const {
  NamedQuantities quantities;
  for (const Node& node : nodes_) {
    if (!node.up) continue;
    for (const Amount& amount : select(node).amounts) {
      quantities.emplace_back(amount.name, amount.quantity());
    }
  }
  return make_resources(quantities);
}

Resources Cluster::total() const {
  return sum([](const Node& node) -> const Resources& { return node.spec.resources; });
}

Resources Cluster::available() const {
  return sum([](const Node& node) -> const Resources& { return node.free; });
}

std::optional<Cluster::Shortfall> Cluster::shortfall(const Request& request) const {
  if (has_room(request)) return std::nullopt;
  const Resources whole = request.total();
  const auto met = [](const Shortfall& part) {
    return part.available.quantity() / part.wanted.quantity();
  };
  std::optional<Shortfall> closest;
  for (const Node& node : nodes_) {
    if (!node.up) continue;
    std::optional<Shortfall> worst;
    for (const Amount& wanted : whole.amounts) {
      const Shortfall part{wanted, {wanted.name, usable(node, wanted)}};
      if (met(part) < (worst ? met(*worst) : 1)) worst = part;
    }
    if (!worst) return std::nullopt;
    if (!closest || met(*worst) > met(*closest)) closest = worst;
  }
  return closest;
}

std::optional<std::string> Cluster::refusal(const Request& request, std::string_view advice) const {
  if (!any_up() || capacity_for(request) > 0) return std::nullopt;
  if (request.ranks > 1 && capacity_for({request.each}) > 0) return gang_refusal(request);
  const bool alone = up_count() == 1;
  const char* asker = request.is_gang() ? "A worker" : "A trial";
  for (const Amount& wanted : request.each.amounts) {
    const Node& largest = *std::ranges::max_element(nodes_, {}, [&](const Node& node) {
      return node.up ? node.spec.resources.units(wanted.name) : -1;
    });
    const Amount most{wanted.name, largest.spec.resources.units(wanted.name)};
    if (most.units >= wanted.units) continue;
    return format("{} asks for {}, but {} has {}, so it could never start. {}", asker,
                  describe(wanted), alone ? "this machine" : "the largest node", describe(most),
                  remedy(wanted, largest.spec, advice));
  }
  return format(
      "{} asks for {}, but no single node has all of that, so it could never start. "
      "Ask for less.",
      asker, describe(request.each));
}

std::string Cluster::gang_refusal(const Request& request) const {
  const bool only_strictness = capacity_for({request.each, request.ranks}) > 0;
  const std::uint64_t most = capacity_for({request.each});
  const std::string start =
      format("A trial asks for {}, but {} {}", describe(request),
             up_count() == 1 ? "this machine has" : "the nodes have", describe(total()));
  if (only_strictness) {
    return format(R"({}, and no way to place them {}. Use placement_strategy="PACK".)", start,
                  request.spread == Spread::strict_pack ? "on one node" : "on a node each");
  }
  return format("{}, so it could never start. Lower {} to {}, or ask for less for each.", start,
                setting_name("num_workers"), most);
}

}  // namespace stretto
