#pragma once

#include <optional>

#include "schedule/paused_queue.h"
#include "schedule/split_ranking.h"

namespace stretto {

constexpr std::size_t kMaxRungs = 64;

// The scores that trials had on reaching one level of successive halving.
class Rung {
 public:
  Rung(double time, double reduction_factor) : time_(time), reduction_factor_(reduction_factor) {}

  double time() const { return time_; }
  void record(Standing standing);

  // The interpolated 1 - 1/reduction_factor quantile of the scores; none before the first.
  std::optional<double> cutoff() const;
  // Whether a score, not yet recorded, is below the cutoff.
  bool is_behind(double score) const { return cutoff() > score; }
  // Whether a recorded standing is in the best 1/reduction_factor of the rung.
  bool earns_promotion(Standing standing) const;

  // The trials that wait here for promotion.
  PausedQueue& paused() { return paused_; }
  const PausedQueue& paused() const { return paused_; }

 private:
  double quantile_position(std::size_t count) const;

  double time_;
  double reduction_factor_;
  PausedQueue paused_;
  SplitRanking<double> around_cutoff_;
  SplitRanking<Standing> around_promotion_;
};

}  // namespace stretto
