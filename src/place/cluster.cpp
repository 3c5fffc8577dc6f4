#include "place/cluster.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/text.h"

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

std::string remedy(const Amount& wanted, const NodeSpec& node) {
  if (wanted.name == kMemory) return "Ask for less; memory is counted in bytes.";
  if (wanted.name == kCpu) {
    return text("Ask for fewer, or oversubscribe with init(num_cpus={:g}).", wanted.quantity());
  }
  if (wanted.name == kGpu) {
    return "Ask for fewer, check CUDA_VISIBLE_DEVICES, or declare GPUs with init(num_gpus=...).";
  }
  if (node.resources.units(wanted.name) > 0) return "Ask for less.";
  for (const std::string_view builtin : {"cpu", "gpu", "memory"}) {
    if (looks_misspelt(wanted.name, builtin) || wanted.name == text("num_{}s", builtin)) {
      return text("Did you mean '{}'?", builtin);
    }
  }
  return text(R"(Declare it with init(resources={{"{}": {:g}}}).)", wanted.name, wanted.quantity());
}

}  // namespace

NodeId Cluster::add_node(NodeSpec spec) {
  Node& node = nodes_.emplace_back();
  node.free = spec.resources;
  node.gpu_free.assign(spec.gpu_names.size(), kWhole);
  node.spec = std::move(spec);
  const auto id = static_cast<NodeId>(nodes_.size() - 1);
  by_room_.insert(room_of(id));
  ++shape_of(node).up;
  return id;
}

void Cluster::remove_node(NodeId id) {
  Node& node = nodes_.at(index_of(id));
  if (!std::exchange(node.up, false)) return;
  by_room_.erase(room_of(id));
  --shape_of(node).up;
}

Cluster::Room Cluster::room_of(NodeId node) const {
  const Resources& free = nodes_[index_of(node)].free;
  return {free.units(kGpu), free.units(kCpu), node};
}

Cluster::Shape& Cluster::shape_of(const Node& node) {
  const auto known = std::ranges::find(shapes_, node.spec.resources, &Shape::resources);
  return known != shapes_.end() ? *known : shapes_.emplace_back(Shape{node.spec.resources});
}

bool Cluster::any_cpu_or_gpu_free() const {
  return any_up() && (by_room_.rbegin()->gpus > 0 || by_room_.rbegin()->cpus > 0);
}

std::int64_t Cluster::usable(const Node& node, const Amount& wanted) {
  if (wanted.name != kGpu) return node.free.units(wanted.name);
  if (wanted.units >= kWhole) return std::ranges::count(node.gpu_free, kWhole) * kWhole;
  return node.gpu_free.empty() ? 0 : std::ranges::max(node.gpu_free);
}

bool Cluster::fits(const Node& node, const Resources& request) {
  return node.up && std::ranges::all_of(request.amounts, [&](const Amount& wanted) {
           return usable(node, wanted) >= wanted.units;
         });
}

std::vector<std::uint32_t> Cluster::choose_gpus(const Node& node, std::int64_t units) {
  std::vector<std::uint32_t> chosen;
  if (units == 0) return chosen;
  for (std::uint32_t gpu = 0; gpu < node.gpu_free.size(); ++gpu) {
    if (node.gpu_free[gpu] >= std::min(units, kWhole)) chosen.push_back(gpu);
  }
  std::ranges::stable_sort(chosen, {}, [&](std::uint32_t gpu) { return node.gpu_free[gpu]; });
  chosen.resize(static_cast<std::size_t>((units + kWhole - 1) / kWhole));
  return chosen;
}

std::optional<Placement> Cluster::find(const Resources& request) const {
  const Room wanted{request.units(kGpu), request.units(kCpu)};
  for (auto room = by_room_.lower_bound(wanted); room != by_room_.end();) {
    const Node& node = nodes_[index_of(room->node)];
    if (fits(node, request)) return Placement{room->node, choose_gpus(node, wanted.gpus)};
    room = room->cpus < wanted.cpus ? by_room_.lower_bound({room->gpus, wanted.cpus})
                                    : std::next(room);
  }
  return std::nullopt;
}

bool Cluster::acquire(const Resources& request, const Placement& placement) {
  if (index_of(placement.node) >= nodes_.size()) return false;
  const Node& node = nodes_[index_of(placement.node)];
  const std::int64_t share = std::min(request.units(kGpu), kWhole);
  const std::vector<std::uint32_t>& gpus = placement.gpus;
  const auto is_usable = [&](std::uint32_t gpu) {
    return gpu < node.gpu_free.size() && node.gpu_free[gpu] >= share &&
           std::ranges::count(gpus, gpu) == 1;
  };

  if (!fits(node, request) || std::ssize(gpus) * share != request.units(kGpu) ||
      !std::ranges::all_of(gpus, is_usable)) {
    return false;
  }
  adjust(request, placement, -1);
  return true;
}

void Cluster::release(const Resources& request, const Placement& placement) {
  adjust(request, placement, 1);
}

void Cluster::adjust(const Resources& request, const Placement& placement, std::int64_t sign) {
  Node& node = nodes_.at(index_of(placement.node));
  auto room = by_room_.extract(room_of(placement.node));
  for (Amount& amount : node.free.amounts) amount.units += sign * request.units(amount.name);
  if (room) {
    room.value() = room_of(placement.node);
    by_room_.insert(std::move(room));
  }
  for (const std::uint32_t gpu : placement.gpus) {
    node.gpu_free.at(gpu) += sign * std::min(request.units(kGpu), kWhole);
  }
}

std::uint64_t Cluster::capacity_for(const Resources& request) const {
  std::uint64_t capacity = 0;
  for (const Shape& shape : shapes_) capacity += shape.up * copies_in(shape.resources, request);
  return capacity;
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

std::optional<Cluster::Shortfall> Cluster::shortfall(const Resources& request) const {
  const auto met = [](const Shortfall& part) {
    return part.available.quantity() / part.wanted.quantity();
  };
  std::optional<Shortfall> closest;
  for (const Node& node : nodes_) {
    if (!node.up) continue;
    std::optional<Shortfall> worst;
    for (const Amount& wanted : request.amounts) {
      const Shortfall part{wanted, {wanted.name, usable(node, wanted)}};
      if (met(part) < (worst ? met(*worst) : 1)) worst = part;
    }
    if (!worst) return std::nullopt;
    if (!closest || met(*worst) > met(*closest)) closest = worst;
  }
  return closest;
}

std::optional<std::string> Cluster::refusal(const Resources& request) const {
  if (!any_up() || capacity_for(request) > 0) return std::nullopt;
  const bool alone = up_count() == 1;
  for (const Amount& wanted : request.amounts) {
    const Node& largest = *std::ranges::max_element(nodes_, {}, [&](const Node& node) {
      return node.up ? node.spec.resources.units(wanted.name) : -1;
    });
    const Amount most{wanted.name, largest.spec.resources.units(wanted.name)};
    if (most.units >= wanted.units) continue;
    return text("A trial asks for {}, but {} has {}, so it could never start. {}", describe(wanted),
                alone ? "this machine" : "the largest node", describe(most),
                remedy(wanted, largest.spec));
  }
  return text(
      "A trial asks for {}, but no single node has all of that, so it could never start. "
      "Ask for less.",
      describe(request));
}

}  // namespace stretto
