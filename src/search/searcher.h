#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/ids.h"
#include "core/spec.h"
#include "space/space.h"

namespace stretto {

// Proposes configs. It keeps nothing that the journal's facts cannot rebuild.
class Searcher {
 public:
  virtual ~Searcher() = default;

  // Called once for each trial, in order, starting where a restored run left off.
  virtual Value suggest(TrialId trial) = 0;
};

std::unique_ptr<Searcher> make_searcher(const Spec& spec, const Space& space, std::uint64_t seed);

// How many trials the whole run has; none if it has no end, as with `num_samples` -1.
std::optional<std::uint64_t> count_planned_trials(const Spec& spec, const Space& space,
                                                  std::int64_t num_samples);

}  // namespace stretto
