#pragma once

#include <vector>

namespace stretto {

// Turns losses into scores by their ranks, so that neither their units nor outliers matter. Over
// the losses that it is made from, the scores are about standard normal, and more is better.
class LossScale {
 public:
  // A loss is infinite for a trial that has diverged.
  explicit LossScale(std::vector<double> losses);

  double score_of(double loss) const;
  double loss_of(double score) const;

 private:
  void flatten_plateaus();

  // The first rises and the second falls. The first pair lies beyond the best loss.
  std::vector<double> losses_;
  std::vector<double> scores_;
  double worst_score_ = 0;
};

}  // namespace stretto
