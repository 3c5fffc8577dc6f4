#pragma once

#include <compare>
#include <optional>
#include <set>

#include "core/ids.h"
#include "schedule/split_ranking.h"

namespace stretto {

constexpr std::size_t kMaxRungs = 64;

// A trial's merit at a rung. The greater one is better; of equals, the earlier trial.
struct Standing {
  double merit = 0;
  TrialId trial{};

  bool operator==(const Standing&) const = default;
  std::partial_ordering operator<=>(const Standing& other) const {
    return merit != other.merit ? merit <=> other.merit : other.trial <=> trial;
  }
};

// The scores that trials had on reaching one level of successive halving.
class Rung {
 public:
  Rung(double time, double reduction_factor) : time_(time), reduction_factor_(reduction_factor) {}

  double time() const { return time_; }
  void record(Standing standing);

  // The interpolated 1 - 1/reduction_factor quantile of the merits; none before the first.
  std::optional<double> cutoff() const;
  // Whether a merit, not yet recorded, is below the cutoff.
  bool is_behind(double merit) const { return cutoff() > merit; }
  // Whether a recorded standing is in the best 1/reduction_factor of the rung.
  bool earns_promotion(Standing standing) const;

  // The trials that wait here for promotion.
  std::set<Standing>& paused() { return paused_; }
  const std::set<Standing>& paused() const { return paused_; }

 private:
  double quantile_position(std::size_t count) const;

  double time_;
  double reduction_factor_;
  std::set<Standing> paused_;
  SplitRanking<double> around_cutoff_;
  SplitRanking<Standing> around_promotion_;
};

}  // namespace stretto
