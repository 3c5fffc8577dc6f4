#include <gtest/gtest.h>

#include "core/random.h"
#include "sim/scenario.h"

namespace stretto::sim {
namespace {

TEST(Simulation, InvariantsHoldUnderEveryKindOfFault) {
  Tally total;
  for (std::uint64_t seed = 0; seed < 800; ++seed) {
    ASSERT_NO_THROW(total += simulate(random_scenario(seed)).tally)
        << "stretto-sim --seed " << seed;
  }
  for (const std::uint64_t faults :
       {total.clones, total.resizes, total.crashes, total.torn_writes, total.interrupts,
        total.duplicates, total.broken_links, total.killed_workers, total.stubborn_workers,
        total.late_answers, total.wakes, total.refusals, total.evictions, total.delayed_wakes,
        total.instructions, total.added_trials, total.reruns, total.requeues}) {
    EXPECT_GT(faults, 50);
  }
}

// Few random scenarios set aside a node on which trials run, so this one is made to.
TEST(Simulation, ATrialLeavesABadNodeBeforeItStartsElsewhere) {
  std::size_t moved = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Simulation run = simple_simulation(dict_of({}, {}), 60, {}, 3);
    run.nodes.push_back(make_node(3, 0));
    run.faults = {.delay = 0.1, .repair_seconds = 1000};
    run.fault_seed = seed;
    run.checked = true;
    RunState state;
    run.observe = [&](const Entry& entry) {
      state.apply(entry);
      if (const auto* lost = std::get_if<NodeLost>(&entry.fact))
        moved += state.running_on(lost->node).size();
    };
    run.workload.step = [&](const StepContext& at) -> std::optional<Step> {
      if (at.sequence > 1) return std::nullopt;
      Step step{Random(index_of(at.attempt.trial)).uniform(1, 2), Dict{}};
      if (state.trial(at.attempt.trial).node() == NodeId{1}) step.failure = Failure{};
      return step;
    };
    ASSERT_NO_THROW(simulate(run)) << "seed " << seed;
    EXPECT_EQ(state.count(TrialStatus::terminated), 60) << "seed " << seed;
  }
  // With some seeds, the node happens to be empty when it is set aside.
  EXPECT_GE(moved, 10);
}

TEST(Simulation, ATrialThatFailsOnAGpuAfterItWasFoundBadRunsAgain) {
  std::size_t late_failures = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Simulation run = simple_simulation(dict_of({}, {}), 60, {}, 1);
    run.nodes = {make_node(8, 3)};
    run.settings.request = make_request({{"gpu", 0.5}});
    RunState state;
    bool found = false;
    run.observe = [&](const Entry& entry) {
      state.apply(entry);
      if (const auto* finding = std::get_if<Finding>(&entry.fact))
        found = found || finding->code == "bad-gpu";
      const auto* change = std::get_if<StatusChanged>(&entry.fact);
      if (found && change != nullptr && change->failure) ++late_failures;
    };
    Random dice(seed);
    run.workload.step = [&](const StepContext& at) -> std::optional<Step> {
      if (at.sequence > 1) return std::nullopt;
      if (state.trial(at.attempt.trial).placement.at(0).gpus.at(0) != 0) return Step{1, Dict{}};
      return Step{dice.uniform(0.1, 4), Dict{}, false, Failure{FailureKind::gpu_memory}};
    };
    simulate(run);
    EXPECT_EQ(state.count(TrialStatus::terminated), 60) << "seed " << seed;
  }
  EXPECT_GT(late_failures, 0);
}

TEST(Simulation, ASeedRepeatsExactly) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::vector<std::string> segments = simulate(random_scenario(seed)).segments;
    EXPECT_FALSE(segments.empty());
    EXPECT_EQ(simulate(random_scenario(seed)).segments, segments);
  }
}

}  // namespace
}  // namespace stretto::sim
