// The searchers' mathematics, each part against a plain formula or a numerical derivative.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "search/boosting.h"
#include "search/evidence.h"
#include "search/forest.h"
#include "search/gaussian_process.h"
#include "search/minimise.h"
#include "search/pareto.h"
#include "search/parzen.h"
#include "search/simd.h"
#include "search/sobol.h"
#include "support.h"

namespace stretto {
namespace {

// Two plain axes and one of three categories.
struct Sample {
  explicit Sample(std::size_t count, double noise = 0) {
    points.reserve(count);
    while (points.size() < count) {
      pointers.push_back(&points.emplace_back(draw()));
      targets.push_back(truth(points.back()) + (noise * random.normal()));
    }
  }

  Point draw() {
    return {random.uniform(), random.uniform(), (static_cast<double>(random.below(3)) + 0.5) / 3};
  }
  static double truth(const Point& point) {
    return std::sin(5 * point[0]) + (point[2] == 0.5 ? 1 : 0);
  }

  Random random{7};
  std::vector<Axis> axes{{}, {}, {3, false}};
  std::vector<Point> points;
  std::vector<const Point*> pointers;
  std::vector<double> targets;
};

double slope(const auto& function, std::vector<double> x, std::size_t axis) {
  constexpr double kStep = 1e-5;
  x[axis] += kStep;
  const double above = function(x);
  x[axis] -= 2 * kStep;
  return (above - function(x)) / (2 * kStep);
}

TEST(Simd, MatchesThePlainFormulasAtEveryLength) {
  Random random(1);
  for (std::size_t size = 1; size < 40; ++size) {
    std::vector<double> given(size);
    for (double& value : given) value = random.uniform(0, 30);
    std::vector<double> decayed = given;
    std::vector<double> correlations = given;
    std::vector<double> slopes(size);
    simd::decay(decayed);
    simd::matern(correlations, slopes);
    double squares = 0;
    for (std::size_t at = 0; at < size; ++at) {
      const double scaled = std::sqrt(5 * given[at]);
      EXPECT_NEAR(decayed[at] / std::exp(-given[at]), 1, 1e-9);
      EXPECT_NEAR(correlations[at], (1 + scaled + (scaled * scaled / 3)) * std::exp(-scaled), 1e-9);
      squares += given[at] * given[at];
    }
    EXPECT_NEAR(simd::dot(given, given), squares, 1e-9);
  }
}

TEST(Sobol, EachAlignedBlockFillsEveryCellOfEachAxisOnce) {
  const Sobol sobol(40, Random(3));
  for (std::size_t axis = 0; axis < 40; ++axis) {
    std::set<int> cells;
    for (std::uint32_t index = 64; index < 128; ++index)
      cells.insert(static_cast<int>(64 * sobol.point(index)[axis]));
    EXPECT_EQ(cells.size(), 64) << axis;
  }
}

TEST(GaussianProcess, ItsGradientsAreThoseOfItsValues) {
  const Sample sample(25);
  GaussianProcess process(sample.axes, sample.pointers);
  const KernelParameters parameters = GaussianProcess::usual_parameters(3);
  std::vector<double> gradient(parameters.size());
  process.misfit(parameters, sample.targets, gradient);
  const auto misfit = [&](const KernelParameters& moved) {
    std::vector<double> unused(moved.size());
    return process.misfit(moved, sample.targets, unused);
  };
  for (std::size_t at = 0; at < parameters.size(); ++at)
    EXPECT_NEAR(gradient[at], slope(misfit, parameters, at), 1e-3 * (1 + std::abs(gradient[at])));

  process.set_parameters(parameters);
  process.set_targets(sample.targets, -1);
  const Point point{0.3, 0.6, 0.5};
  GaussianProcess::Slopes slopes;
  process.predict(point, &slopes);
  for (const std::size_t axis : {0U, 1U}) {
    const auto mean = [&](const Point& at) { return process.predict(at).mean; };
    const auto deviation = [&](const Point& at) { return process.predict(at).deviation; };
    EXPECT_NEAR(slopes.mean[axis], slope(mean, point, axis), 1e-4);
    EXPECT_NEAR(slopes.deviation[axis], slope(deviation, point, axis), 1e-4);
  }
}

TEST(GaussianProcess, AFitFindsTheAxisThatDoesNotMatter) {
  Sample sample(60);
  GaussianProcess process(sample.axes, sample.pointers);
  const auto fitted = process.fit(sample.targets, GaussianProcess::usual_parameters(3), 60);
  EXPECT_GT(fitted[1], fitted[0] + 1);
  process.set_parameters(fitted);
  process.set_targets(sample.targets, -1);
  for (int draw = 0; draw < 20; ++draw) {
    const Point point = sample.draw();
    EXPECT_NEAR(process.predict(point).mean, Sample::truth(point), 0.1);
  }
}

TEST(LogExpectedImprovement, IsExactNearbyAndFollowsTheAsymptoteWhereThatUnderflows) {
  const auto density = [](double z) {
    return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
  };
  for (const double z : {3., 0., -1., -4.}) {
    const double plain = 2 * (density(z) + (z * std::erfc(-z / std::numbers::sqrt2) / 2));
    EXPECT_NEAR(log_expected_improvement({-2 * z, 2}, 0).value, std::log(plain), 1e-8);
  }
  const LogImprovement far = log_expected_improvement({100, 1}, 0);
  EXPECT_NEAR(far.value, -5000 + std::log(density(0) / 1e4), 1e-3);
  EXPECT_NEAR(far.by_mean, -100, 0.1);
}

TEST(Minimise, FindsRosenbrocksMinimumOrTheBoundBeforeIt) {
  const Smooth valley = [](const std::vector<double>& x, std::vector<double>& gradient) {
    const double wall = x[1] - (x[0] * x[0]);
    gradient = {(2 * (x[0] - 1)) - (400 * x[0] * wall), 200 * wall};
    return std::pow(x[0] - 1, 2) + (100 * wall * wall);
  };
  EXPECT_NEAR(minimise(valley, {-1, 1}, {{-2, -2}, {2, 2}}, 0.1, 300)[0], 1, 0.05);
  EXPECT_NEAR(minimise(valley, {-1, 1}, {{-2, -2}, {0.5, 2}}, 0.1, 300)[0], 0.5, 1e-2);
}

TEST(Parzen, ItsDensityIsThatOfItsDraws) {
  Sample sample(6);
  const Parzen parzen(sample.axes, sample.pointers, std::vector<double>(6, 10), 0.05);
  constexpr int kDraws = 20'000;
  double mass = 0;
  double mass_below = 0;
  double drawn_below = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Point uniform = sample.draw();
    const double density = std::exp(parzen.log_density(uniform));
    mass += density;
    mass_below += uniform[0] < 0.3 ? density : 0;
    const double drawn = parzen.draw(sample.random, 1)[0];
    drawn_below += is_active(drawn) ? static_cast<double>(drawn < 0.3) : 0.3;
  }
  EXPECT_NEAR(mass_below / mass, drawn_below / kDraws, 0.02);
}

TEST(BoostedQuantile, CoversItsShareOfTargetsThatItHasNotSeen) {
  Sample sample(1000, 0.3);
  BinnedPoints seen(sample.axes);
  BinnedPoints unseen(sample.axes);
  for (const Point& point : sample.points) (seen.size() < 500 ? seen : unseen).add(point);
  for (const double quantile : {0.2, 0.8}) {
    const auto predicted =
        BoostedQuantile(seen, std::span(sample.targets).first(500), quantile).predict(unseen);
    double covered = 0;
    double error = 0;
    for (std::size_t at = 0; at < 500; ++at) {
      covered += static_cast<double>(sample.targets[500 + at] <= predicted[at]);
      error += std::abs(predicted[at] - Sample::truth(sample.points[500 + at]));
    }
    EXPECT_NEAR(covered / 500, quantile, 0.1);
    EXPECT_LT(error / 500, 0.4);
  }
}

TEST(Forest, FitsOrderedAxesCategoriesAndInactiveCoordinates) {
  Sample sample(400);
  const auto with_branch = [](Point& point) {
    if (point[1] < 0.3) point[1] = kInactive;
    return Sample::truth(point) + (is_active(point[1]) ? 0 : 3);
  };
  std::ranges::transform(sample.points, sample.targets.begin(), with_branch);
  const Forest forest(sample.axes, sample.pointers, sample.targets, sample.random);
  double error = 0;
  for (int draw = 0; draw < 200; ++draw) {
    Point point = sample.draw();
    const double truth = with_branch(point);
    error += std::abs(forest.predict(point).mean - truth);
  }
  EXPECT_LT(error / 200, 0.15);
}

TEST(Pareto, TheFrontIsThoseThatNoOtherDominates) {
  Random random(5);
  for (const std::size_t objectives : {2U, 3U}) {
    std::vector<Losses> trials(80, Losses(objectives));
    for (Losses& losses : trials) {
      for (double& loss : losses) loss = static_cast<double>(random.below(12));
    }
    std::vector<std::size_t> undominated;
    for (std::size_t at = 0; at < trials.size(); ++at) {
      const auto dominates = [&](const Losses& rival) {
        return rival != trials[at] && std::ranges::equal(rival, trials[at], std::less_equal());
      };
      if (std::ranges::none_of(trials, dominates)) undominated.push_back(at);
    }
    EXPECT_TRUE(std::ranges::is_permutation(pareto_front(trials), undominated));
    const std::vector<std::size_t> order = pareto_order(trials);
    EXPECT_TRUE(
        std::ranges::is_permutation(std::span(order).first(undominated.size()), undominated));
  }
}

TEST(Evidence, KeepsABoundedViewThatHoldsTheBest) {
  Evidence evidence({{"loss", Mode::min}});
  for (std::size_t trial = 0; trial < 10'000; ++trial) {
    evidence.add({0.5});
    evidence.on_report(trial,
                       {.sequence = 1, .metrics = Dict{{"loss", static_cast<double>(trial)}}});
    evidence.on_ended(trial, TrialEnd::completed);
  }
  const Ranking ranking = evidence.ranking();
  EXPECT_LE(ranking.size(), 2000);
  EXPECT_EQ(ranking.trials.front()->losses[0], 0);
  EXPECT_EQ(ranking.trials.back()->losses[0], 9999);
}

}  // namespace
}  // namespace stretto
