#include "engine/gang.h"

#include <cmath>

#include "core/random.h"
#include "sim/simulation.h"
#include "support.h"

namespace stretto {
namespace {

ReportMessage rank_report(std::uint32_t rank, std::uint64_t serial, bool staged = false) {
  return {.serial = serial,
          .report = {.metrics = Dict{{"rank", int(rank)}}},
          .staged = staged,
          .loads_checkpoints = true,
          .rank = rank};
}

std::string evidence(const Gang& gang) {
  return gang.deadlock().value_or(Gang::SuspectedDeadlock{}).evidence;
}

TEST(Gang, AReportIsRankZerosOnceAllHaveMadeIt) {
  Gang gang(3);
  EXPECT_FALSE(gang.on_report(rank_report(0, 1), 0));
  EXPECT_FALSE(gang.on_report(rank_report(2, 1, true), 0));
  EXPECT_FALSE(gang.on_report(rank_report(2, 1, true), 0));
  EXPECT_EQ(evidence(gang), "Ranks 0, 2 wait in report() number 1. Rank 1 has not reached it.");
  const ReportMessage whole = gang.on_report(rank_report(1, 1), 0).value_or(ReportMessage{});
  EXPECT_EQ(whole.report.number("rank"), 0);
  EXPECT_TRUE(whole.staged && whole.report.can_pause);
  EXPECT_EQ(gang.savers(), std::vector{2U});
  EXPECT_FALSE(gang.on_report(rank_report(1, 1), 0));
  EXPECT_EQ(evidence(gang), "");
}

TEST(Gang, AddedRanksHaveAWhileToFollowRankZeroWhoseEndCounts) {
  Gang gang(3, true);
  gang.on_collectives(1, 9, 0);
  gang.on_returned(0, std::nullopt, 10);
  gang.on_returned(2, Failure{.kind = FailureKind::collective}, 11);
  EXPECT_EQ(gang.disband_at(), 15);
  EXPECT_EQ(evidence(gang), "");
  EXPECT_FALSE(gang.on_ended({.busy_seconds = 7, .rank = 0}, 15));
  EXPECT_FALSE(gang.on_ended({.rank = 2}, 15));
  const Ended whole = gang.on_ended({.rank = 1}, 15).value_or(Ended{});
  EXPECT_EQ(whole.busy_seconds, 7);
  EXPECT_FALSE(whole.failure);
}

TEST(Gang, ABrokenConnectionWaitsForItsCause) {
  Gang gang(3);
  EXPECT_EQ(gang.disband_at(), HUGE_VAL);
  gang.on_returned(0, Failure{.kind = FailureKind::collective}, 10);
  EXPECT_EQ(gang.disband_at(), 11);
  EXPECT_FALSE(gang.on_ended({.failure = Failure{.kind = FailureKind::signal}, .rank = 2}, 10.5));
  EXPECT_EQ(gang.disband_at(), 10.5);
  EXPECT_FALSE(gang.hears(2));
  EXPECT_FALSE(gang.on_ended({.failure = Failure{}, .rank = 1}, 11));
  const Failure cause =
      gang.on_ended({.rank = 0}, 11).value_or(Ended{}).failure.value_or(Failure{});
  EXPECT_EQ(cause.kind, FailureKind::signal);
  EXPECT_EQ(cause.rank, 2);
}

TEST(Gang, OnlyACycleIsADeadlock) {
  Gang gang(2);
  const auto deadlock_at = [&] {
    return gang.deadlock().value_or(Gang::SuspectedDeadlock{}).deadlock_at;
  };
  gang.on_collectives(1, 5, 1);
  EXPECT_EQ(evidence(gang), "Rank 1 waits in a collective. Rank 0 has not reached it.");
  EXPECT_EQ(deadlock_at(), HUGE_VAL);
  gang.on_report(rank_report(0, 1), 2);
  EXPECT_EQ(deadlock_at(), 5);
  gang.on_collectives(0, 5, 3);
  EXPECT_EQ(deadlock_at(), HUGE_VAL);
}

TEST(Gang, IsNotStarvedByAStreamOfSmallerTrials) {
  sim::Simulation run = sim::simple_simulation(dict_of({}, {}), 200, {"score", Mode::max}, 4);
  run.settings.request = {};
  run.workload.request_for = [drawn = 0](const Value&) mutable {
    return ++drawn == 3 ? make_gang_request({{"cpu", 1}}, 4) : make_request({{"cpu", 1}});
  };
  // Uneven, so that all four slots are never free at once by chance.
  run.workload.step = [](const sim::StepContext& at) -> std::optional<sim::Step> {
    if (at.sequence > 1) return std::nullopt;
    return sim::Step{1 + Random(index_of(at.attempt.trial)).uniform(), Dict{{"score", 1}}};
  };
  std::vector<std::uint32_t> started;
  run.observe = [&](const Entry& entry) {
    if (const auto* placed = std::get_if<AttemptPlaced>(&entry.fact))
      started.push_back(index_of(placed->trial));
  };
  run.checked = true;
  sim::simulate(run);
  started.resize(8);
  EXPECT_EQ(started, (std::vector<std::uint32_t>{0, 1, 3, 4, 5, 6, 2, 7}));
}

}  // namespace
}  // namespace stretto
