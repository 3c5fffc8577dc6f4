// Conformal quantile regression (Salinas et al., ICML 2023): boosted trees for a few quantiles of
// the loss, widened to cover trials that they have not seen, and Thompson sampling from them.

#include <algorithm>

#include "search/boosting.h"
#include "search/model.h"

namespace stretto {
namespace {

constexpr std::size_t kQuantiles = 5;
constexpr std::size_t kLeastToCalibrate = 32;
constexpr double kHeldOutShare = 0.1;
constexpr std::size_t kCandidates = 2000;
// A fit serves until there are this many more trials, as a share of those that it saw.
constexpr double kTreeRefitGrowth = 0.05;

double level_of(std::size_t quantile) {
  return static_cast<double>(quantile + 1) / (kQuantiles + 1);
}

struct Sample {
  BinnedPoints points;
  std::vector<double> targets;
};

class ConformalQuantiles {
 public:
  ConformalQuantiles(const Sample& fitted, const Sample& held_out) {
    for (std::size_t quantile = 0; quantile < kQuantiles; ++quantile)
      models_.emplace_back(fitted.points, fitted.targets, level_of(quantile));
    if (held_out.targets.empty()) return;
    for (std::size_t low = 0, high = kQuantiles - 1; low < high; ++low, --high) {
      std::vector<double> misses = models_[low].predict(held_out.points);
      const std::vector<double> upper = models_[high].predict(held_out.points);
      for (std::size_t at = 0; at < misses.size(); ++at)
        misses[at] = std::max(misses[at] - held_out.targets[at], held_out.targets[at] - upper[at]);
      const double coverage = level_of(high) - level_of(low);
      shifts_[high] =
          quantile_of(misses, coverage * (1 + (1 / static_cast<double>(misses.size()))));
      shifts_[low] = -shifts_[high];
    }
  }

  std::vector<double> predict(const BinnedPoints& points, std::size_t quantile) const {
    std::vector<double> losses = models_[quantile].predict(points);
    for (double& loss : losses) loss += shifts_[quantile];
    return losses;
  }

 private:
  std::vector<BoostedQuantile> models_;
  std::vector<double> shifts_ = std::vector<double>(kQuantiles);
};

class QuantileTrees final : public Model {
 public:
  QuantileTrees(const SearchTask& task, const Encoding& encoding)
      : encoding_(encoding), initial_(count_option(task.spec, "initial_trials")) {}

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    if (evidence.size() >= refit_at_) {
      const Ranking ranking = evidence.ranking();
      if (ranking.size() < initial_) return {};
      const auto served =
          static_cast<std::size_t>(kTreeRefitGrowth * static_cast<double>(ranking.size())) + 1;
      refit_at_ = evidence.size() + served;
      proposals_ = best_first(thompson_sample(fit(ranking, random), random));
      // Those that earlier suggestions took are passed over as tried.
      proposals_.resize(served + kSpare);
    }
    return proposals_;
  }

 private:
  static constexpr std::size_t kSpare = 32;

  ConformalQuantiles fit(const Ranking& ranking, Random& random) const {
    const std::vector<double> scores = ranking.normal_scores();
    Sample fitted{BinnedPoints(encoding_.axes()), {}};
    Sample held_out = fitted;
    for (std::size_t place = 0; place < ranking.size(); ++place) {
      const bool held = ranking.size() >= kLeastToCalibrate && random.chance(kHeldOutShare);
      Sample& sample = held ? held_out : fitted;
      sample.points.add(ranking.trials[place]->point);
      sample.targets.push_back(scores[place]);
    }
    return {fitted, held_out};
  }

  // Each candidate is scored by one of the quantiles.
  Candidates thompson_sample(const ConformalQuantiles& model, Random& random) const {
    Candidates candidates;
    for (std::size_t quantile = 0; quantile < kQuantiles; ++quantile) {
      const std::size_t first = candidates.size();
      BinnedPoints binned(encoding_.axes());
      while (binned.size() < kCandidates / kQuantiles)
        binned.add(candidates.emplace_back(0, encoding_.draw(random)).second);
      const std::vector<double> losses = model.predict(binned, quantile);
      for (std::size_t at = 0; at < losses.size(); ++at) candidates[first + at].first = -losses[at];
    }
    return candidates;
  }

  const Encoding& encoding_;
  std::size_t initial_;
  std::size_t refit_at_ = 0;
  std::vector<Point> proposals_;
};

SearcherKind describe_cqr_search() {
  return {.about = {"cqr",
                    {},
                    "Quantile regression by boosted trees, for noisy objectives",
                    {initial_trials_option(5)}},
          .make_model = model_of<QuantileTrees>};
}
const Registered<SearcherKind> cqr_search(describe_cqr_search);

}  // namespace

}  // namespace stretto
