#include "place/request.h"

#include <array>
#include <cmath>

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

std::string_view Request::lead() const {
  const auto leads = [&](std::string_view name) {
    return most.amounts.empty() ? each.units(name) > 0 : most.units(name) > 0;
  };
  if (leads(kGpu) || leads(kCpu)) return leads(kGpu) ? kGpu : kCpu;
  const Resources& others = most.amounts.empty() ? each : most;
  return others.amounts.empty() ? kCpu : others.amounts.front().name;
}

std::uint32_t Request::size_of(const Request& sized) const {
  return is_gang() ? sized.ranks : static_cast<std::uint32_t>(sized.each.units(lead()) / kWhole);
}

std::uint32_t Request::most_size() const {
  return std::max(least_size(),
                  is_gang() ? most_ranks : static_cast<std::uint32_t>(most.units(lead()) / kWhole));
}

Request Request::at(std::uint32_t size) const {
  if (is_gang()) return {each, size, spread};
  Request sized{each};
  if (size == least_size()) return sized;
  const double part = static_cast<double>(size - least_size()) / (most_size() - least_size());
  for (Amount& amount : sized.each.amounts) {
    const std::int64_t more = std::max<std::int64_t>(most.units(amount.name) - amount.units, 0);
    const std::int64_t grain = amount.name == kMemory ? 1 : kWhole;
    amount.units += std::llround(part * static_cast<double>(more)) / grain * grain;
  }
  return sized;
}

Request with_range(Request least, const NamedQuantities& most, std::int64_t step) {
  for (const Amount& top : make_resources(most).amounts) {
    const Amount bottom{top.name, least.each.units(top.name)};
    require(bottom.units > 0 && bottom.units <= top.units,
            "The range of '{}' must be (least, most) and start above 0, but is ({:g}, {:g}).",
            top.name, bottom.quantity(), top.quantity());
    require(top.name == kMemory || (bottom.units % kWhole == 0 && top.units % kWhole == 0 &&
                                    top.quantity() <= kMaxRanks),
            "The range of '{}' must be of whole numbers up to {}, but is ({:g}, {:g}).", top.name,
            kMaxRanks, bottom.quantity(), top.quantity());
    if (top.units > bottom.units) least.most.amounts.push_back(top);
  }
  if (least.most.amounts.empty()) return least;
  require(least.lead() != kMemory,
          "More memory makes no trial faster. Give CPUs or GPUs a range too.");
  least.step = static_cast<std::uint32_t>(std::clamp<std::int64_t>(step, 1, kMaxRanks));
  return least;
}

Request with_most_ranks(Request least, std::int64_t most) {
  require(most >= least.ranks && most <= kMaxRanks,
          "{} must be a range from the least to the most, up to {}, not ({}, {}).",
          setting_name("num_workers"), kMaxRanks, least.ranks, most);
  least.most_ranks = static_cast<std::uint32_t>(most);
  return least;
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
  require(ranks >= 1 && ranks <= kMaxRanks, "{} must be from 1 to {}, not {}.",
          setting_name("num_workers"), kMaxRanks, ranks);
  return {make_request(each).each, static_cast<std::uint32_t>(ranks),
          static_cast<Spread>(known - kStrategies.begin())};
}

std::string describe(const Request& request) {
  if (request.is_elastic()) {
    const std::string most = describe(request.at(request.most_size()));
    return request.is_gang() || request.each.amounts.size() == 1
               ? format("{} to {}", request.least_size(), most)
               : format("from {} up to {}", describe(request.each), most);
  }
  if (!request.is_gang()) return describe(request.each);
  return format("{} of {}", count_of(request.ranks, "worker"), describe(request.each));
}

}  // namespace stretto
