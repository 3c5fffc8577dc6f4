// Models that draw from the density of good trials, and take the draw at which it most exceeds
// that of the others.

#include <algorithm>

#include "core/error.h"
#include "search/model.h"
#include "search/parzen.h"

namespace stretto {
namespace {

std::vector<const Point*> points_of(std::span<const Observation* const> trials) {
  std::vector<const Point*> points;
  points.reserve(trials.size());
  for (const Observation* trial : trials) points.push_back(&trial->point);
  return points;
}

struct Contrast {
  Parzen good;
  Parzen bad;

  std::vector<Point> propose(const Encoding& encoding, std::size_t count, double widening,
                             Random& random) const {
    Candidates candidates;
    while (candidates.size() < count) {
      Point point = encoding.snap(good.draw(random, widening), random);
      const double ratio = good.log_density(point) - bad.log_density(point);
      candidates.emplace_back(ratio, std::move(point));
    }
    return best_first(std::move(candidates));
  }
};

// Pending trials count as bad, which spreads out those that run together.
Parzen density_of_bad(const Encoding& encoding, Observations trials, const Observations& pending,
                      double least_bandwidth) {
  trials.insert(trials.end(), pending.begin(), pending.end());
  return {encoding.axes(), points_of(trials), std::vector<double>(trials.size(), 1),
          least_bandwidth};
}

// The multivariate tree-structured Parzen estimator (Bergstra et al., 2011; Watanabe, 2023).
class Tpe final : public Model {
 public:
  Tpe(const SearchTask& task, const Encoding& encoding)
      : encoding_(encoding),
        initial_(count_option(task.spec, "initial_trials")),
        candidates_(count_option(task.spec, "candidates")),
        good_share_(share_option(task.spec, "gamma")) {}

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    const Observations trials = evidence.ranking().trials;
    if (trials.size() < initial_ || !trials.front()->scored()) return {};
    const auto count = static_cast<double>(trials.size());
    auto good = std::min(static_cast<std::size_t>(std::ceil(good_share_ * count)), kMostGood);
    while (!trials[good - 1]->scored()) --good;
    std::vector<double> weights(good);
    for (std::size_t place = 0; place < good; ++place)
      weights[place] = 2 * static_cast<double>(good - place) / static_cast<double>(good);
    // Narrow kernels on few trials would settle on the first fair region.
    const double least_bandwidth = 0.6 / std::sqrt(count);
    const auto bad = trials.begin() + static_cast<std::ptrdiff_t>(good);
    const Contrast contrast{
        {encoding_.axes(), points_of({trials.begin(), bad}), weights, least_bandwidth},
        density_of_bad(encoding_, {bad, trials.end()}, evidence.pending(), least_bandwidth)};
    return contrast.propose(encoding_, candidates_, 1, random);
  }

 private:
  static constexpr std::size_t kMostGood = 25;

  const Encoding& encoding_;
  std::size_t initial_;
  std::size_t candidates_;
  double good_share_;
};

// BOHB's model (Falkner et al., 2018), which learns only from the largest budget that enough
// trials have reached. The options have HpBandSter's names.
class Bohb final : public Model {
 public:
  Bohb(const SearchTask& task, const Encoding& encoding)
      : encoding_(encoding),
        least_points_(count_option(task.spec, "min_points_in_model", encoding.width() + 1)),
        candidates_(count_option(task.spec, "num_samples")),
        good_percent_(count_option(task.spec, "top_n_percent")),
        random_share_(task.spec.real("random_fraction")),
        widening_(task.spec.real("bandwidth_factor")),
        least_bandwidth_(share_option(task.spec, "min_bandwidth")) {
    require(good_percent_ < 100, "top_n_percent must be below 100, not {}.", good_percent_);
    require(random_share_ >= 0 && random_share_ <= 1,
            "random_fraction must be from 0 to 1, not {:g}.", random_share_);
    require(widening_ > 0, "bandwidth_factor must be above 0, not {:g}.", widening_);
  }

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    const Observations trials = at_largest_budget(evidence.ranking().trials);
    if (trials.empty() || random.chance(random_share_)) return {};
    auto good = std::max(least_points_, trials.size() * good_percent_ / 100);
    const auto bad = static_cast<std::ptrdiff_t>(std::max(least_points_, trials.size() - good));
    while (!trials[good - 1]->scored()) --good;
    const Contrast contrast{{encoding_.axes(), points_of(std::span(trials).first(good)),
                             std::vector<double>(good, 1), least_bandwidth_},
                            density_of_bad(encoding_, {trials.end() - bad, trials.end()},
                                           evidence.pending(), least_bandwidth_)};
    return contrast.propose(encoding_, candidates_, widening_, random);
  }

 private:
  // Best first, and none if no budget has enough. A trial that has run its course has reached all.
  Observations at_largest_budget(Observations trials) const {
    std::vector<std::size_t> reaches;
    for (const Observation* trial : trials) {
      if (trial->scored()) reaches.push_back(trial->horizon());
    }
    if (reaches.size() < least_points_ + 2) return {};
    std::ranges::sort(reaches, std::greater());
    std::erase_if(trials, [&](const Observation* trial) {
      return trial->scored() && trial->horizon() < reaches[least_points_ + 1];
    });
    return rank(trials).trials;
  }

  const Encoding& encoding_;
  std::size_t least_points_;
  std::size_t candidates_;
  std::size_t good_percent_;
  double random_share_;
  double widening_;
  double least_bandwidth_;
};

SearcherKind tpe_kind(Algorithm about, int initial_trials, double gamma) {
  about.options = {initial_trials_option(initial_trials),
                   {"gamma", gamma, "The share of the trials that count as good"},
                   {"candidates", 24,
                    "How many candidates it draws for each config, of which it takes the best"}};
  return {.about = std::move(about), .make_model = model_of<Tpe>};
}

SearcherKind describe_tpe_search() {
  return tpe_kind({"tpe", {"optuna"}, "Draws near the best trials, and away from the others"}, 10,
                  0.15);
}
const Registered<SearcherKind> tpe_search(describe_tpe_search);

SearcherKind describe_hyperopt_search() {
  return tpe_kind({"hyperopt", {}, "TPE with the defaults of HyperOpt"}, 20, 0.25);
}
const Registered<SearcherKind> hyperopt_search(describe_hyperopt_search);

SearcherKind describe_bohb_search() {
  return {.about = {"bohb",
                    {},
                    "TPE that learns from the largest budget that enough trials have reached",
                    {{"min_points_in_model",
                      {},
                      "How many trials are enough; by default one more than there are parameters"},
                     {"top_n_percent", 15, "The percentage of the trials that count as good"},
                     {"num_samples", 64,
                      "How many candidates it draws for each config, of which it takes the best"},
                     {"random_fraction", 1. / 3, "The share of the configs that ignore the model"},
                     {"bandwidth_factor", 3, "Widens the kernels from which it draws"},
                     {"min_bandwidth", 1e-3, "The narrowest kernel"}}},
          .make_model = model_of<Bohb>};
}
const Registered<SearcherKind> bohb_search(describe_bohb_search);

}  // namespace

}  // namespace stretto
