#include "place/request.h"

#include <array>

#include "core/error.h"
#include "core/limits.h"

namespace stretto {

Resources Request::total() const {
  Resources sum = each;
  const std::int64_t count = processes();
  for (Amount& amount : sum.amounts) {
    if (amount.name == kGpu && amount.units < kWhole && amount.units * count > kWhole) {
      const std::int64_t to_a_gpu = kWhole / amount.units;
      amount.units = (count + to_a_gpu - 1) / to_a_gpu * kWhole;
    } else {
      amount.units = std::min(amount.units, INT64_MAX / count) * count;
    }
  }
  return sum;
}

Request make_request(const NamedQuantities& quantities) {
  Resources each = make_resources(quantities);
  const std::int64_t gpus = each.units(kGpu);
  require(gpus <= kWhole || gpus % kWhole == 0,
          "A trial cannot hold {:g} GPUs. Ask for a fraction of one, or for a whole number.",
          each.quantity(kGpu));
  // Memory alone would let thousands of trials start at once.
  if (std::ranges::all_of(each.amounts, [](const Amount& it) { return it.name == kMemory; })) {
    const auto is_cpu = [](const auto& it) { return it.first == kCpu || it.first == "cpu"; };
    require(
        !each.amounts.empty() || std::ranges::none_of(quantities, is_cpu),
        R"(A trial that asks for nothing could start without limit. Ask for a fraction, such as {{"cpu": 0.1}}.)");
    each.amounts.insert(each.amounts.begin(), {std::string(kCpu), kWhole});
  }
  return {std::move(each)};
}

Request make_gang_request(const NamedQuantities& each, std::int64_t ranks,
                          std::string_view strategy) {
  constexpr std::array<std::string_view, 4> kStrategies = {"PACK", "STRICT_PACK", "SPREAD",
                                                           "STRICT_SPREAD"};
  const auto* const known = std::ranges::find(kStrategies, strategy);
  require(known != kStrategies.end(),
          "placement_strategy must be PACK, STRICT_PACK, SPREAD or STRICT_SPREAD, not '{}'.",
          strategy);
  require(ranks >= 1 && ranks <= kMaxRanks, "num_workers must be from 1 to {}, not {}.", kMaxRanks,
          ranks);
  return {make_request(each).each, static_cast<std::uint32_t>(ranks),
          static_cast<Spread>(known - kStrategies.begin())};
}

std::string describe(const Request& request) {
  if (!request.is_gang()) return describe(request.each);
  return text("{} of {}", count_of(request.ranks, "worker"), describe(request.each));
}

}  // namespace stretto
