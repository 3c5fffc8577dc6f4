#include "place/resources.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"

namespace stretto {
namespace {

double scale_of(std::string_view name) { return name == kMemory ? 1 : kWhole; }

std::string canonical(const std::string& name) {
  if (name == "cpu") return std::string(kCpu);
  if (name == "gpu") return std::string(kGpu);
  return name;
}

}  // namespace

double Amount::quantity() const { return static_cast<double>(units) / scale_of(name); }

std::int64_t Resources::units(std::string_view name) const {
  const auto amount = std::ranges::find(amounts, name, &Amount::name);
  return amount == amounts.end() ? 0 : amount->units;
}

double Resources::quantity(std::string_view name) const {
  return static_cast<double>(units(name)) / scale_of(name);
}

Resources make_resources(const NamedQuantities& quantities) {
  std::map<std::string, std::int64_t> totals;
  for (const auto& [name, quantity] : quantities) {
    const double scaled = quantity * scale_of(name);
    require(quantity >= 0 && scaled < 1e17,
            "The amount of '{}' must be a finite number that is not negative, not {:g}.", name,
            quantity);
    // Rounds down, so that three thirds fit in one.
    const auto units = static_cast<std::int64_t>(scaled + 1e-6);
    require(units > 0 || quantity == 0, "{:g} of '{}' is too little to count; the least is {:g}.",
            quantity, name, 1 / scale_of(name));
    totals[canonical(name)] += units;
  }
  Resources resources;
  for (const auto& [name, units] : totals) {
    if (units > 0) resources.amounts.push_back({name, units});
  }
  return resources;
}

bool covers(const Resources& held, const Resources& wanted) {
  return std::ranges::all_of(wanted.amounts,
                             [&](const Amount& it) { return held.units(it.name) >= it.units; });
}

Resources larger_of(Resources left, const Resources& right) {
  for (const Amount& amount : right.amounts) {
    const auto at = std::ranges::lower_bound(left.amounts, amount.name, {}, &Amount::name);
    if (at == left.amounts.end() || at->name != amount.name) {
      left.amounts.insert(at, amount);
    } else {
      at->units = std::max(at->units, amount.units);
    }
  }
  return left;
}

std::string quantity_text(const Amount& amount) {
  return amount.name == kMemory ? bytes_text(amount.quantity()) : format("{:g}", amount.quantity());
}

std::string describe(const Amount& amount) {
  if (amount.name == kCpu || amount.name == kGpu) return count_of(amount.quantity(), amount.name);
  if (amount.name == kMemory) return bytes_text(amount.quantity()) + " of memory";
  return format("{:g} of '{}'", amount.quantity(), amount.name);
}

std::string describe(const Resources& resources) {
  std::vector<std::string> parts;
  parts.reserve(resources.amounts.size());
  for (const Amount& amount : resources.amounts) parts.push_back(describe(amount));
  return parts.empty() ? "nothing" : join(parts, ", ");
}

}  // namespace stretto
