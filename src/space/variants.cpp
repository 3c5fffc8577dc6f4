#include "space/variants.h"

#include <algorithm>

#include "core/error.h"
#include "space/sample.h"

namespace stretto {
namespace {

void fix_values(Space& space, const Value& point) {
  const auto* values = point.as<Dict>();
  if (values == nullptr || space.kind != SpaceKind::dict) {
    space = constant(point);
    return;
  }
  for (const auto& [key, value] : *values) {
    const auto known = std::ranges::find(space.keys, key);
    require(known != space.keys.end(),
            "points_to_evaluate sets '{}', which is not in param_space. Its keys there are {}.",
            to_text(key), to_text(space.keys));
    fix_values(space.children[static_cast<std::size_t>(known - space.keys.begin())], value);
  }
}

}  // namespace

Variants::Variants(const Spec& spec, Space space, std::uint64_t seed)
    : regular_{std::move(space), 0},
      seed_(seed),
      same_draws_across_grid_(spec.flag("constant_grid_search", false)) {
  regular_.size = grid_size(regular_.space);
  if (const Value* points = spec.option("points_to_evaluate")) {
    const List* list = points->sequence();
    require(list != nullptr &&
                std::ranges::all_of(*list,
                                    [](const Value& point) { return point.as<Dict>() != nullptr; }),
            "points_to_evaluate must be a list of dicts.");
    for (const Value& point : *list) {
      Pass& pass = presets_.emplace_back(regular_);
      fix_values(pass.space, point);
      pass.size = grid_size(pass.space);
    }
  }
}

double Variants::count(double samples) const {
  double trials = 0;
  for (const Pass& pass : presets_) trials += static_cast<double>(pass.size);
  const double regular_passes = std::max(samples - static_cast<double>(presets_.size()), 0.0);
  return trials + (regular_passes * static_cast<double>(regular_.size));
}

Value Variants::config_of(TrialId trial) const {
  std::uint64_t position = index_of(trial);
  for (const Pass& pass : presets_) {
    if (position < pass.size) return draw(pass, position, trial);
    position -= pass.size;
  }
  return draw(regular_, position % regular_.size, trial);
}

Value Variants::draw(const Pass& pass, std::uint64_t grid_point, TrialId trial) const {
  const std::uint64_t stream = index_of(trial) - (same_draws_across_grid_ ? grid_point : 0);
  Random random = random_for(seed_, SeedUse::suggestion, stream);
  return sample(pass.space, grid_point, random);
}

}  // namespace stretto
