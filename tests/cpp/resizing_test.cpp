// The engine's choice of sizes, in virtual time.
#include <cmath>

#include "sim/simulation.h"
#include "support.h"

namespace stretto {
namespace {

// Trials of the given lengths on 8 GPUs. An epoch takes 10 s on one.
class Resizing : public testing::Test {
 protected:
  void prepare(const std::vector<std::uint64_t>& lengths) {
    run = sim::simple_simulation(dict_of({}, {}), std::ssize(lengths), {"score", Mode::max}, 1);
    run.nodes = {sim::make_node(8, 8)};
    run.settings.request = with_range(make_request({{"gpu", 1}}), {{"gpu", 8}});
    run.checked = true;
    run.workload.start_seconds = 0.1;
    run.workload.step = [this, lengths](const sim::StepContext& at) -> std::optional<sim::Step> {
      const std::uint32_t trial = index_of(at.attempt.trial);
      if (at.sequence > lengths[trial]) return std::nullopt;
      const double size =
          std::max<double>(at.launch.rank.world_size, at.launch.request.quantity(kGpu));
      return sim::Step{10 * relative_time(size), Dict{{"score", int(trial)}}, true};
    };
  }

  // "trial:size" for each resize.
  std::string resizes() {
    const sim::Outcome outcome = sim::simulate(run);
    seconds = outcome.seconds;
    std::vector<std::string> parts;
    for (const Allocated& resized : outcome.run->resizes())
      parts.push_back(
          format("{}:{:g}", index_of(resized.trial), resized.request.total().quantity(kGpu)));
    return join(parts, " ");
  }

  sim::Simulation run;
  std::function<double(double)> relative_time = [](double size) { return 1 / size; };
  double seconds = 0;
};

TEST_F(Resizing, TheLastTrialsShareWhatIsFree) {
  prepare({4, 4, 4, 4, 4, 4, 30, 30});
  EXPECT_EQ(resizes(), "6:4 7:4");
  EXPECT_NEAR(seconds, 50 + (25 * 2.5), 0.5);
}

TEST_F(Resizing, FewTrialsStartLargeAndNeedNoRestart) {
  prepare({8, 8});
  EXPECT_EQ(resizes(), "");
  EXPECT_NEAR(seconds, 20, 0.5);
}

TEST_F(Resizing, ARestartThatWouldNotPayIsNotMade) {
  prepare({4, 4, 4, 4, 4, 4, 4, 8});
  run.workload.start_seconds = 60;
  EXPECT_EQ(resizes(), "");
}

TEST_F(Resizing, GrowthThatDidNotPayIsUndoneOnce) {
  prepare({4, 4, 4, 4, 4, 4, 4, 300});
  relative_time = [](double size) { return size > 1 ? 1.2 : 1; };
  EXPECT_EQ(resizes(), "7:8 7:1");
}

TEST_F(Resizing, ATrialShrinksForOneThatQueues) {
  prepare({30, 30});
  // The second config comes late, and the searcher cannot be asked ahead of time.
  struct Late : Searcher {
    Suggestion suggest(TrialId trial) override {
      if (index_of(trial) == 1 && ++refusals < 100) return NoSuggestion::not_yet;
      return Value(Dict{});
    }
    int refusals = 0;
  };
  run.make_searcher = [] { return std::make_unique<Late>(); };
  EXPECT_TRUE(resizes().starts_with("0:8 0:7")) << resizes();
}

TEST_F(Resizing, UnderATimeBudgetTheLeaderGetsMost) {
  prepare({4, 4, 4, 4, 4, 1000, 1000, 1000});
  run.settings.stop_rules = {{"max_reports", Dict{{"max_iter", 1000}}}};
  run.settings.time_budget_s = 400;
  const auto state = sim::simulate(run).run;
  const auto steps = [&](std::uint32_t trial) { return state->trial(TrialId{trial}).sequence(); };
  EXPECT_GT(steps(7), 2 * steps(6));
  EXPECT_GE(steps(6), steps(5));
}

TEST_F(Resizing, AGangOutlivesANodeAndGrowsWhenItIsBack) {
  prepare({100});
  run.nodes = {sim::make_node(8, 4), sim::make_node(8, 4)};
  run.settings.request = with_most_ranks(make_gang_request({{"gpu", 1}}, 2), 8);
  run.faults = {.broken_link = 0.01, .most = 1, .repair_seconds = 50};
  EXPECT_EQ(resizes(), "0:4 0:8");
}

}  // namespace
}  // namespace stretto
