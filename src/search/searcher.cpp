#include "search/searcher.h"

#include "core/error.h"
#include "search/variants.h"

namespace stretto {

std::unique_ptr<Searcher> make_searcher(const Spec& spec, const Space& space,
                                        const Objective& /*objective*/, std::uint64_t seed) {
  require(spec.name.empty() || spec.name == "variants", "There is no searcher named '{}'.",
          spec.name);
  return std::make_unique<VariantSearcher>(spec, space, seed);
}

std::optional<std::uint64_t> count_planned_trials(const Spec& spec, const Space& space,
                                                  std::int64_t num_samples) {
  require(num_samples >= 1 || num_samples == -1,
          "num_samples must be at least 1, or -1 for no end, not {}.", num_samples);
  if (num_samples == -1) return std::nullopt;
  const double count = VariantSearcher(spec, space, 0).trials_in(static_cast<double>(num_samples));
  // More than ids can number is, in practice, a run that something else ends.
  if (count > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint64_t>(count);
}

}  // namespace stretto
