#pragma once

#include <vector>

#include "search/searcher.h"

namespace stretto {

// Grid and random search. Each sample is one pass over the grid, and the first samples have the
// values of "points_to_evaluate" fixed. A config depends only on the seed and the trial's number.
class VariantSearcher final : public Searcher {
 public:
  VariantSearcher(const Spec& spec, Space space, std::uint64_t seed);

  std::size_t preset_count() const { return presets_.size(); }
  double trials_in(double samples) const;
  Suggestion suggest(TrialId trial) override;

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
