#pragma once

#include <vector>

#include "core/ids.h"
#include "core/spec.h"
#include "space/space.h"

namespace stretto {

// Grid and random search. Each sample is one pass over the grid, and the first samples have the
// values of "points_to_evaluate" fixed. A config depends only on the seed and the trial's number.
class Variants {
 public:
  Variants(const Spec& spec, Space space, std::uint64_t seed);

  std::size_t preset_count() const { return presets_.size(); }
  // How many configs that many samples have.
  double count(double samples) const;
  Value config_of(TrialId trial) const;

 private:
  struct Pass {
    Space space;
    std::uint64_t size = 0;
  };

  Value draw(const Pass& pass, std::uint64_t grid_point, TrialId trial) const;

  std::vector<Pass> presets_;
  Pass regular_;
  std::uint64_t seed_;
  bool same_draws_across_grid_;
};

}  // namespace stretto
