// Bayesian optimisation: a Gaussian process, and the logarithm of the expected improvement.

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "search/gaussian_process.h"
#include "search/minimise.h"
#include "search/model.h"
#include "search/region.h"

namespace stretto {
namespace {

// A fit costs the cube of these.
constexpr std::size_t kMostTrials = 256;
constexpr std::size_t kMostPending = 64;

std::vector<double> standardised(std::vector<double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.) / count;
  for (double& value : values) value -= mean;
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.);
  for (double& value : values) value = squares > 0 ? value / std::sqrt(squares / count) : 0;
  return values;
}

// What the process is fitted to, best first.
struct Data {
  std::vector<const Point*> points;
  std::vector<double> losses;
};

// Scales the losses from 0 for the best to 1 for the worst. Failed trials get 1 too.
std::vector<double> scaled_losses(const Ranking& ranking) {
  std::vector<double> losses;
  for (const Observation* trial : ranking.trials) {
    if (trial->scored()) losses.push_back(std::clamp(trial->losses[0], -1e300, 1e300));
  }
  const double best = losses.front();
  const double range = losses.back() - best;
  for (double& loss : losses) loss = range > 0 ? (loss - best) / range : 0;
  losses.resize(ranking.size(), 1);
  return losses;
}

// Of too many trials, the best and an even spread of the others.
Data data_of(const Ranking& ranking) {
  const std::vector<double> losses =
      ranking.by_final_loss ? scaled_losses(ranking) : ranking.normal_scores();
  const std::size_t count = std::min(ranking.size(), kMostTrials);
  const std::size_t best = count / 2;
  Data data;
  for (std::size_t taken = 0; taken < count; ++taken) {
    const std::size_t place =
        taken < best ? taken : best + ((taken - best) * (ranking.size() - best) / (count - best));
    data.points.push_back(&ranking.trials[place]->point);
    data.losses.push_back(losses[place]);
  }
  return data;
}

// A few dreadful losses would flatten the differences between the good ones. A logarithm restores
// them, the more so the smaller its offset, which is the loss at this share of the way down.
struct Warp {
  double offset_at = 1;

  double offset(const std::vector<double>& losses) const {
    if (offset_at >= 1) return 100;
    const auto place = static_cast<std::size_t>(offset_at * static_cast<double>(losses.size()));
    return std::max(losses[std::max<std::size_t>(place, 2) % losses.size()], 1e-12);
  }
  std::vector<double> applied_to(std::vector<double> losses) const {
    const double shift = offset(losses);
    for (double& loss : losses) loss = std::log(loss + shift);
    return losses;
  }
};

// The warp under which the losses themselves are likeliest.
Warp likeliest_warp(const GaussianProcess& process, const std::vector<double>& losses) {
  std::pair<double, Warp> best{-std::numeric_limits<double>::infinity(), {}};
  for (const Warp warp : {Warp{1}, Warp{0.9}, Warp{0.7}, Warp{0.5}, Warp{0.25}}) {
    std::vector<double> warped = warp.applied_to(losses);
    // The logarithm of the warp's derivative is less the warped value.
    const double sum = std::accumulate(warped.begin(), warped.end(), 0.);
    for (double& value : warped) value -= sum / static_cast<double>(warped.size());
    const double likelihood = process.log_likelihood(std::move(warped)) - sum;
    if (likelihood > best.first) best = {likelihood, warp};
  }
  return best.second;
}

// How much a point promises. With the kind "ucb", it is an upper confidence bound.
class Acquisition {
 public:
  explicit Acquisition(const Spec& spec)
      : kind_(spec.string("kind", spec.option("kappa") != nullptr ? "ucb" : "ei")),
        kappa_(spec.number("kappa", 2.576)) {
    require(kind_ == "ei" || kind_ == "ucb", R"(kind must be "ei" or "ucb", not "{}".)", kind_);
  }

  LogImprovement operator()(GaussianProcess::Prediction prediction, double best) const {
    if (kind_ == "ei") return log_expected_improvement(prediction, best);
    return {(kappa_ * prediction.deviation) - prediction.mean, -1, kappa_};
  }

 private:
  std::string kind_;
  double kappa_;
};

class Gp final : public Model {
 public:
  Gp(const SearchTask& task, const Encoding& encoding)
      : encoding_(encoding),
        initial_(count_option(task.spec, "initial_trials")),
        acquisition_(task.spec),
        parameters_(GaussianProcess::usual_parameters(encoding.width())) {}

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    const Ranking ranking = evidence.ranking();
    // Where all tie, there is nothing to learn.
    if (ranking.size() < initial_ || ranking.places.front() == ranking.places.back()) return {};
    Data data = data_of(ranking);
    const auto trials = static_cast<double>(evidence.size());
    if (trials >= refit_at_) {
      refit(data, ranking.by_final_loss);
      refit_at_ = trials + (0.05 * static_cast<double>(ranking.size()));
    }
    const std::vector<double> targets = targets_of(data, ranking.by_final_loss);

    const Observations pending = evidence.pending();
    for (const Observation* trial : std::span(pending).last(std::min(pending.size(), kMostPending)))
      data.points.push_back(&trial->point);
    GaussianProcess process(encoding_.axes(), data.points);
    process.set_parameters(parameters_);
    process.set_targets(targets, targets.front());
    const bool one_objective = ranking.trials.front()->losses.size() == 1;
    const Region region = one_objective ? draw_region(data, random) : Region(encoding_);
    return search(process, data, region, targets.front(), random);
  }

 private:
  std::vector<double> targets_of(const Data& data, bool warped) const {
    return standardised(warped ? warp_.applied_to(data.losses) : data.losses);
  }

  void refit(const Data& data, bool warped) {
    GaussianProcess process(encoding_.axes(), data.points);
    if (warped) {
      process.set_parameters(parameters_);
      warp_ = likeliest_warp(process, data.losses);
    }
    parameters_ = process.fit(targets_of(data, warped), parameters_, refit_at_ == 0 ? 40 : 10);
  }

  // On a rugged objective, the expected improvement spends most trials in far corners. So it is
  // mostly kept near the best trial, at a distance that varies tenfold and shrinks with the trials.
  Region draw_region(const Data& data, Random& random) const {
    const auto trials = static_cast<double>(data.losses.size());
    if (trials < 20 || random.chance(0.15)) return Region(encoding_);
    return {encoding_, *data.points.front(), 15 / trials * std::pow(0.1, random.uniform())};
  }

  // Scores random points and neighbours of the best trials, and climbs from the most promising.
  std::vector<Point> search(const GaussianProcess& process, const Data& data, const Region& region,
                            double best, Random& random) const {
    Candidates candidates;
    const auto consider = [&](Point point) {
      const double promise = acquisition_(process.predict(point), best).value;
      candidates.emplace_back(promise, std::move(point));
    };
    for (int draw = 0; draw < 100; ++draw) consider(region.draw(random));
    for (int draw = 0; draw < 150; ++draw) {
      const auto place =
          random.below(1 + random.below(std::min<std::size_t>(data.losses.size(), 8)));
      const double spread = 0.3 * std::pow(0.03, random.uniform());
      consider(region.nearest_to(perturb(encoding_, *data.points[place], spread, random), random));
    }
    const std::vector<Point> starts = best_first(candidates);
    for (const Point& start : std::span(starts).first(3))
      consider(encoding_.snap(climb(process, start, region, best), random));
    return best_first(std::move(candidates));
  }

  Point climb(const GaussianProcess& process, const Point& start, const Region& region,
              double best) const {
    const std::size_t width = start.size();
    const auto restored = [&](Point point) {
      for (std::size_t axis = 0; axis < width; ++axis)
        point[axis] = is_active(start[axis]) ? point[axis] : kInactive;
      return point;
    };
    const auto descent = [&](const Point& point, std::vector<double>& gradient) {
      GaussianProcess::Slopes slopes;
      const auto promise = acquisition_(process.predict(restored(point), &slopes), best);
      for (std::size_t axis = 0; axis < width; ++axis) {
        gradient[axis] = -(promise.by_mean * slopes.mean[axis]) -
                         (promise.by_deviation * slopes.deviation[axis]);
      }
      return -promise.value;
    };
    Point finite = start;
    for (std::size_t axis = 0; axis < width; ++axis)
      finite[axis] = is_active(start[axis]) ? start[axis] : region.box().lower[axis];
    return restored(minimise(descent, finite, region.box(), 0.02, 25));
  }

  const Encoding& encoding_;
  std::size_t initial_;
  Acquisition acquisition_;
  // These two change slowly, so they are fitted only now and then, each time from where they were.
  KernelParameters parameters_;
  Warp warp_;
  double refit_at_ = 0;
};

SearcherKind describe_gp_search() {
  return {
      .about = {"gp",
                {"bayesopt", "skopt"},
                "A Gaussian process, which makes the most of a few hundred trials",
                {initial_trials_option(10),
                 {"kind", {}, "ei for expected improvement, or ucb for an upper confidence bound"},
                 {"kappa", {}, "How many deviations that bound has (2.576); it implies ucb"}}},
      .make_model = model_of<Gp>};
}
const Registered<SearcherKind> gp_search(describe_gp_search);

}  // namespace

}  // namespace stretto
