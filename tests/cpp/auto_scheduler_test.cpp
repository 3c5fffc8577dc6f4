// The scheduler named "auto" on curves that fool successive halving, and the model behind it.
#include <algorithm>
#include <cmath>
#include <set>

#include "core/random.h"
#include "search/curve_model.h"
#include "sim/simulation.h"
#include "state/ranking.h"
#include "support.h"

namespace stretto {
namespace {

constexpr std::uint64_t kSeeds = 8;
// The loss of a config's x after that share of its training, given a standard normal draw.
using Shape = std::function<double(double x, double share, double noise)>;

double x_in(const Value& config) { return config.find("x")->number().value_or(NAN); }

struct Tuning {
  Shape shape;
  std::int64_t trials = 16;
  int slots = 2;
  std::uint64_t reports = 12;
  bool pauses = true;
  Space domain = real_range(0, 1, 0, false);

  sim::Simulation simulation(std::uint64_t seed) const {
    auto run = sim::simple_simulation(dict_of({"x"}, {domain}), trials, {"loss", Mode::min}, slots);
    run.settings.searcher = run.settings.scheduler = {"auto"};
    run.settings.search_seed = seed;
    run.workload.step = [*this, seed](const sim::StepContext& at) -> std::optional<sim::Step> {
      if (at.sequence > reports) return std::nullopt;
      Random random = Random(seed).stream(index_of(at.attempt.trial)).stream(at.sequence);
      const double share = static_cast<double>(at.sequence) / static_cast<double>(reports);
      return sim::Step{random.uniform(0.9, 1.1),
                       Dict{{"loss", shape(x_in(at.config), share, random.normal())}}, pauses};
    };
    return run;
  }

  // Means over the seeds.
  struct Result {
    double x_of_best = 0;
    // How far that is above the least x that was tried.
    double x_missed = 0;
    double share_trained = 0;
  };
  Result result() const {
    Result mean;
    for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
      const auto run = sim::simulate(simulation(seed)).run;
      const Trial& best = *leaders(*run, 1).at(0);
      EXPECT_EQ(best.sequence(), reports) << "seed " << seed;
      mean.x_of_best += x_in(best.config) / kSeeds;
      double least = 1;
      for (const Trial& trial : run->trials()) least = std::min(least, x_in(trial.config));
      mean.x_missed += (x_in(best.config) - least) / kSeeds;
      for (const Trial& trial : run->trials()) {
        mean.share_trained += static_cast<double>(trial.sequence()) /
                              static_cast<double>(kSeeds * reports * run->trials().size());
      }
    }
    return mean;
  }
};

// In each of these, the least x ends best.
double steady(double x, double share, double noise) { return x + (0.1 / share) + (0.005 * noise); }
double plateau(double x, double share, double noise) {
  return std::log(2) - (std::max(share - 0.4, 0.0) * std::pow(1 - x, 4)) + (0.003 * noise);
}
double slow_starter(double x, double share, double noise) {
  return (0.3 * x) + ((1.2 - x) * std::exp(-5 * share)) + (0.005 * noise);
}

TEST(AutoScheduler, CutsMostOfTheTrainingWhereEarlyValuesTell) {
  for (const bool pauses : {true, false}) {
    const auto result = Tuning{.shape = steady, .trials = 60, .pauses = pauses}.result();
    EXPECT_LT(result.x_of_best, 0.03) << pauses;
    EXPECT_LT(result.share_trained, 0.4) << pauses;
  }
}

TEST(AutoScheduler, CutsNobodyOnAPlateau) {
  for (const bool pauses : {true, false})
    EXPECT_LT((Tuning{.shape = plateau, .pauses = pauses}.result().x_missed), 0.02) << pauses;
}

TEST(AutoScheduler, FindsConfigsThatStartWorstAndEndBest) {
  for (const bool pauses : {true, false}) {
    const Tuning tuning{.shape = slow_starter, .trials = 40, .pauses = pauses};
    EXPECT_LT(tuning.result().x_of_best, 0.08) << pauses;
  }
}

TEST(AutoScheduler, ServesReportsByTheBatchAndAnyNumberOfSlots) {
  EXPECT_LT((Tuning{.shape = steady, .reports = 300}.result().x_of_best), 0.08);
  EXPECT_LT((Tuning{.shape = steady, .trials = 10, .slots = 1}.result().x_of_best), 0.1);
  const auto run = sim::simulate(Tuning{steady, 2000, 1000}.simulation(0)).run;
  EXPECT_LT(x_in(leaders(*run, 1).at(0)->config), 0.01);
  EXPECT_LT(std::ranges::count_if(run->trials(), &Trial::completed), 1000);
}

TEST(AutoScheduler, RepeatsNoConfigWhileOneIsPaused) {
  std::vector<Space> options;
  options.reserve(12);
  for (int at = 0; at < 12; ++at) options.push_back(constant(at / 12.));
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    auto run =
        Tuning{.shape = slow_starter, .trials = -1, .domain = choice(options)}.simulation(seed);
    run.settings.time_budget_s = 100;
    RunState state;
    std::set<double> tried;
    run.observe = [&](const Entry& entry) {
      const auto* created = std::get_if<TrialCreated>(&entry.fact);
      if (created != nullptr && !tried.insert(x_in(created->config)).second) {
        EXPECT_EQ(state.count(TrialStatus::paused), 0) << "seed " << seed;
      }
      state.apply(entry);
    };
    EXPECT_EQ(x_in(leaders(*sim::simulate(run).run, 1).at(0)->config), 0);
  }
}

TEST(AutoScheduler, CarriesOnThroughKills) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    auto run = Tuning{.shape = steady, .trials = 40}.simulation(seed);
    run.faults = {.crash = 0.01, .delay = 0.2, .most = 5};
    run.fault_seed = seed;
    run.checked = true;
    const auto outcome = sim::simulate(run);
    EXPECT_GT(outcome.tally.crashes, 0);
    EXPECT_LT(x_in(leaders(*outcome.run, 1).at(0)->config), 0.1);
    EXPECT_LT(std::ranges::count_if(outcome.run->trials(), &Trial::completed), 20);
  }
}

TEST(AutoScheduler, ARestoreOfARunThatHasCompletedTrainsNoMore) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    auto run = Tuning{.shape = plateau}.simulation(seed);
    const double seconds = sim::simulate(run).seconds;
    run.sequels = {{run.settings}};
    EXPECT_EQ(sim::simulate(run).seconds, seconds);
  }
}

TEST(AutoScheduler, ItsIntervalsHoldMostOfWhatTrialsWouldHaveReached) {
  double forecasts = 0;
  double held = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const auto run = sim::simulate(Tuning{.shape = steady, .trials = 60}.simulation(seed)).run;
    for (const Trial& trial : run->trials()) {
      if (!trial.forecast) continue;
      const ValueForecast& forecast = *trial.forecast;
      const double truth =
          steady(x_in(trial.config), static_cast<double>(forecast.sequence) / 12, 0);
      ++forecasts;
      held += forecast.at_best <= truth && truth <= forecast.at_worst ? 1 : 0;
    }
  }
  EXPECT_GT(forecasts, 30 * kSeeds);
  EXPECT_GT(held / forecasts, 0.75);
}

TEST(AutoScheduler, LeavesTrialsThatReportOnceAlone) {
  const Tuning tuning{.shape = steady, .trials = 30, .reports = 1, .pauses = false};
  const auto run = sim::simulate(tuning.simulation(0)).run;
  EXPECT_TRUE(std::ranges::all_of(run->trials(), &Trial::completed));
  EXPECT_TRUE(run->findings().empty());
}

TEST(CurveModel, LearnsHowMuchAFirstReadingSays) {
  const auto doubt_after = [](const Shape& shape) {
    Random random(1);
    std::vector<Curve> curves;
    for (std::uint32_t trial = 0; trial < 30; ++trial) {
      Curve& curve = curves.emplace_back(TrialId{trial}, Point{random.uniform()});
      for (const double time : {1, 3, 9, 27})
        curve.readings.push_back({time, shape(curve.point[0], time / 27, random.normal())});
    }
    CurveModel::Parameters parameters;
    for (int fit = 0; fit < 30; ++fit)
      parameters = CurveModel({{.ordered = true}}, curves, {1, 27}, parameters).parameters();
    return CurveModel({{.ordered = true}}, curves, {1, 27}, parameters).doubt();
  };
  const auto parallel = [](double x, double share, double) { return x - (0.1 * share); };
  EXPECT_LT(doubt_after(parallel), doubt_after(plateau) - 0.25);
}

}  // namespace
}  // namespace stretto
