#include "schedule/rung.h"

#include <cmath>

namespace stretto {

double Rung::quantile_position(std::size_t count) const {
  return (1 - (1 / reduction_factor_)) * static_cast<double>(count - 1);
}

void Rung::record(Standing standing) {
  const std::size_t count = around_cutoff_.size() + 1;
  const auto at_or_below = static_cast<std::size_t>(quantile_position(count)) + 1;
  around_cutoff_.add(standing.score, count - at_or_below);
  around_promotion_.add(standing,
                        static_cast<std::size_t>(static_cast<double>(count) / reduction_factor_));
}

std::optional<double> Rung::cutoff() const {
  if (around_cutoff_.size() == 0) return std::nullopt;
  const double below = around_cutoff_.best_of_rest();
  const double position = quantile_position(around_cutoff_.size());
  const double fraction = position - std::floor(position);
  if (fraction == 0 || std::isinf(below)) return below;
  const double above = around_cutoff_.worst_leader();
  return std::isinf(above) ? above : std::lerp(below, above, fraction);
}

bool Rung::earns_promotion(Standing standing) const {
  return around_promotion_.is_leader(standing);
}

}  // namespace stretto
