// Events in, commands out. Each expectation lists all that the engine did.
#include "engine/engine.h"

#include "core/overloaded.h"
#include "sim/simulation.h"
#include "sim/trace.h"
#include "support.h"

namespace stretto {
namespace {

AttemptId attempt(std::uint32_t trial, std::uint32_t number = 1) {
  return {TrialId{trial}, number};
}

ReportMessage report(AttemptId from, std::uint64_t serial, double value, bool staged = false) {
  return {from,
          serial,
          {.sequence = serial, .metrics = Dict{{"score", value}}, .can_pause = staged},
          staged,
          true};
}

class EngineTest : public testing::Test {
 protected:
  // Starts a driver, on the journal so far, with one node.
  std::string start(double cpus = 1) {
    engine = std::make_unique<Engine>(settings, EngineOptions{.folder = "run", .address = "sweep"});
    for (const Entry& entry : journal) engine->replay(entry);
    engine->start(now);
    node = static_cast<NodeId>(engine->state().cluster().node_count());
    const std::string done = give(NodeJoined{sim::make_node(cpus, 0)});
    return done.substr(done.find("; ") + 2);
  }

  std::string give(Event event) {
    engine->handle(now, std::move(event));
    return wait(0);
  }

  std::string hear(Message message) { return give(Received{node, std::move(message)}); }

  std::string create(double cpus = 1) {
    const auto id = static_cast<TrialId>(engine->state().trials().size());
    return give(
        Prepared{{id, Dict{}, make_request({{"cpu", cpus}}), "", format("t{}", index_of(id))}});
  }

  std::string wait(double seconds) {
    engine->advance(now += seconds);
    std::vector<std::string> lines;
    while (const auto command = engine->take_command()) {
      lines.push_back(std::visit(
          Overloaded{
              [&](const Entry& entry) { return sim::describe(journal.emplace_back(entry).fact); },
              [](const Send& send) { return "send " + sim::describe(send.message); },
              [&](const CommitCheckpoint& commit) {
                answer(CheckpointCommitted{commit.attempt});
                return format("rename to {}", commit.index);
              },
              [&](const FetchCheckpoint& fetch) {
                answer(CheckpointFetched{fetch.attempt});
                return std::string(storage_is_slow ? "fetch" : "");
              },
              [](const Prepare&) { return std::string("prepare"); },
              [&](const Explore& explore) {
                clone = explore.clone;
                return std::string("explore");
              },
              [](const auto&) { return std::string("ask"); }},
          *command));
    }
    std::erase(lines, "");
    return join(lines, "; ");
  }

  void answer(Event event) const {
    if (storage_is_slow) return;
    engine->handle(now, std::move(event));
    engine->advance(now);
  }

  Settings settings = sim::simple_simulation(dict_of({}, {}), 1, {"score", Mode::max}, 1).settings;
  std::unique_ptr<Engine> engine;
  std::vector<Entry> journal;
  NodeId node{};
  double now = 0;
  bool storage_is_slow = false;
  Cloned clone;
};

TEST_F(EngineTest, ATrialIsDrawnOnlyOnceItHasASlot) {
  settings.num_samples = 2;
  settings.objective = {};
  EXPECT_EQ(start(), "NodeJoined; prepare");
  EXPECT_EQ(
      create(),
      "TrialCreated trial 0 {}; AttemptPlaced trial 0 node 0; send Launch trial 0 attempt 1 {}");
  EXPECT_EQ(hear(Ended{attempt(0), 1}), "StatusChanged trial 0 TERMINATED returned; prepare");
  EXPECT_EQ(give(NotPrepared{NoSuggestion::not_yet}), "");
  EXPECT_EQ(wait(engine->next_wakeup()), "prepare");
  EXPECT_EQ(give(NotPrepared{NoSuggestion::never_again}), "SearchEnded; RunEnded 0");
}

TEST_F(EngineTest, AFailureOnANodeThatWasSetAsideIsNotTheTrials) {
  constexpr std::uint32_t kGood = 4;
  constexpr std::uint32_t kLast = kGood + 3;
  settings.num_samples = kLast + 1;
  start(kGood);
  for (std::uint32_t trial = 0; trial < kGood; ++trial) create();
  give(NodeJoined{sim::make_node(4, 0)});
  for (std::uint32_t trial = 0; trial < kGood; ++trial) hear(report(attempt(trial), 1, 0.5));
  node = NodeId{1};
  for (std::uint32_t trial = kGood; trial <= kLast; ++trial) create();
  for (std::uint32_t trial = kGood; trial < kLast; ++trial)
    hear(Ended{attempt(trial), 1, Failure{}});
  ASSERT_FALSE(engine->state().cluster().is_up(node));

  hear(Ended{attempt(kLast), 1, Failure{}});
  const Trial& last = engine->state().trial(TrialId{kLast});
  EXPECT_EQ(last.status, TrialStatus::pending);
  EXPECT_EQ(last.failures, 0);
}

TEST_F(EngineTest, ACheckpointIsRenamedRecordedAcknowledgedAndOnlyThenPruned) {
  settings.checkpoints.keep_per_trial = 1;
  start();
  create();
  hear(report(attempt(0), 1, 0.5, true));
  EXPECT_EQ(hear(report(attempt(0), 2, 0.5, true)),
            "rename to 1; Reported trial 0 report 2 {'score': 0.5} checkpoint 1; "
            "send Reply trial 0 attempt 1; CheckpointRemoved trial 0 checkpoint 0");
}

TEST_F(EngineTest, ARepeatIsIgnoredAndAStaleAttemptIsKilled) {
  settings.max_failures = 1;
  start();
  create();
  hear(report(attempt(0), 1, 0.5, true));
  EXPECT_EQ(hear(report(attempt(0), 1, 0.5, true)), "");
  EXPECT_EQ(hear(Ended{attempt(0), 1, Failure{}}),
            "StatusChanged trial 0 PENDING exception; AttemptPlaced trial 0 node 0; "
            "send Launch trial 0 attempt 2 {} run/t0/checkpoint_000000");
  EXPECT_EQ(hear(report(attempt(0), 2, 0.5)), "send Kill trial 0 attempt 1");
  EXPECT_EQ(hear(Ended{attempt(0, 2), 1, Failure{}}),
            "StatusChanged trial 0 ERROR exception; RunEnded 0");
}

TEST_F(EngineTest, LostNodesCostNoRetryUpToABound) {
  start();
  create();
  for (std::uint32_t loss = 0; loss < kMaxFreeRetries; ++loss) {
    EXPECT_EQ(give(NodeLost{NodeId{loss}}),
              format("NodeLost node {}; StatusChanged trial 0 PENDING node_lost", loss));
    give(NodeJoined{sim::make_node(1, 0)});
  }
  EXPECT_TRUE(give(NodeLost{NodeId{kMaxFreeRetries}}).ends_with("ERROR node_lost; RunEnded 0"));
}

TEST_F(EngineTest, ARequestIsRefusedOnlyOnceEveryNodeHasComeAndNoneHoldsIt) {
  settings.request = {};
  start();
  give(NodesAwaited{.any = true});
  EXPECT_EQ(create(3), "TrialCreated trial 0 {}");
  EXPECT_EQ(give(NodesAwaited{{sim::make_node(3, 0)}}), "");
  EXPECT_EQ(give(NodesAwaited{{sim::make_node(2, 0)}}),
            "StatusChanged trial 0 ERROR resources; RunEnded 0");
}

TEST_F(EngineTest, ARunWithoutEndRestsBetweenRefusals) {
  settings.request = {};
  settings.num_samples = -1;
  start();
  EXPECT_EQ(create(3), "TrialCreated trial 0 {}; StatusChanged trial 0 ERROR resources");
  EXPECT_EQ(wait(engine->next_wakeup()), "prepare");
}

TEST_F(EngineTest, ATimeoutNeedsNoReportAndIsNotRetried) {
  settings.trial_timeout_s = 2;
  settings.max_failures = 3;
  start();
  create();
  hear(Started{attempt(0)});
  EXPECT_EQ(engine->next_wakeup(), 2);
  EXPECT_EQ(wait(2), "send Kill trial 0 attempt 1");
  EXPECT_EQ(hear(Ended{attempt(0)}), "StatusChanged trial 0 ERROR timeout; RunEnded 0");
}

TEST_F(EngineTest, ABudgetCountsOverRestoresAndCanBeRaised) {
  settings.time_budget_s = 10;
  start();
  create();
  EXPECT_EQ(wait(10), "send Kill trial 0 attempt 1");
  EXPECT_EQ(hear(Ended{attempt(0)}), "StatusChanged trial 0 TERMINATED time budget; RunEnded 2");
  now = 100;
  settings.time_budget_s = 13;
  EXPECT_TRUE(start().starts_with("StatusChanged trial 0 PENDING; NodeJoined; AttemptPlaced"));
  EXPECT_EQ(engine->next_wakeup(), 103);
}

TEST_F(EngineTest, ARestoreKeepsAStopThatTheWorkerNeverHeard) {
  settings.stop_rules = {{"max_reports", Dict{{"max_iter", 1}}}};
  start();
  create();
  hear(report(attempt(0), 1, 0.5));
  EXPECT_EQ(start(), "StatusChanged trial 0 TERMINATED stop rule; NodeJoined; RunEnded 0");
}

TEST_F(EngineTest, AClassThatDiesBeforeItSavesIsPausedAgainAtItsRung) {
  settings.scheduler = {"asha", Dict{{"promote", true}}};
  start();
  create();
  ReportMessage first = report(attempt(0), 1, 0.5);
  first.report.can_pause = true;
  EXPECT_TRUE(hear(first).ends_with("send Reply trial 0 attempt 1 pause"));
  start();
  first.attempt = attempt(0, 2);
  EXPECT_TRUE(hear(first).ends_with("send Reply trial 0 attempt 2 pause"));
}

TEST_F(EngineTest, AClonedCheckpointOutlivesItsLimitAndTheDriverUntilTheCloneHasItsOwn) {
  settings.num_samples = 2;
  settings.checkpoints.keep_per_trial = 1;
  settings.scheduler = {"pbt",
                        Dict{{"time_attr", "training_iteration"}, {"perturbation_interval", 1}}};
  start(2);
  create();
  create();
  hear(report(attempt(0), 1, 0.9, true));
  EXPECT_TRUE(hear(report(attempt(1), 1, 0.1, true)).ends_with("pause"));
  EXPECT_EQ(hear(Ended{attempt(1), 1}), "StatusChanged trial 1 PAUSED; explore");
  clone.config = Dict{{"x", 2}};
  EXPECT_EQ(give(Explored{clone, settings.request}),
            "Cloned trial 1 {'x': 2} from trial 0 checkpoint 0; AttemptPlaced trial 1 node 0; "
            "send Launch trial 1 attempt 2 {'x': 2} run/t0/checkpoint_000000");
  EXPECT_TRUE(hear(report(attempt(0), 2, 0.9, true)).ends_with("send Reply trial 0 attempt 1"));

  EXPECT_TRUE(
      start(2).ends_with("send Launch trial 1 attempt 3 {'x': 2} run/t0/checkpoint_000000"));
  ReportMessage resumed = report(attempt(1, 3), 1, 1, true);
  resumed.report.sequence = 2;
  EXPECT_TRUE(hear(resumed).ends_with(
      "CheckpointRemoved trial 0 checkpoint 0; CheckpointRemoved trial 1 checkpoint 0"));
  const Trial& cloned = engine->state().trial(TrialId{1});
  EXPECT_EQ(to_text(cloned.config_at(1)) + to_text(cloned.config_at(2)), "{}{'x': 2}");
}

TEST_F(EngineTest, ASlowCommitHoldsUpOnlyItsOwnTrialWhoseEndWaitsForIt) {
  settings.num_samples = 2;
  storage_is_slow = true;
  start(2);
  create();
  create();
  EXPECT_EQ(hear(report(attempt(0), 1, 1, true)), "rename to 0");
  EXPECT_TRUE(hear(report(attempt(1), 1, 2)).ends_with("send Reply trial 1 attempt 1"));
  EXPECT_EQ(hear(Ended{.attempt = attempt(0), .failure = Failure{}}), "");
  EXPECT_EQ(give(CheckpointCommitted{attempt(0)}),
            "Reported trial 0 report 1 {'score': 1.0} checkpoint 0; send Reply trial 0 attempt 1; "
            "StatusChanged trial 0 ERROR exception");
}

TEST_F(EngineTest, AnInstructionCountsOnceAndWaitsForNoDownload) {
  start();
  create();
  hear(report(attempt(0), 1, 1, true));
  storage_is_slow = true;
  EXPECT_TRUE(start().ends_with("AttemptPlaced trial 0 node 1; fetch"));
  EXPECT_EQ(give(Instructed{"first"}), "Instructed; StatusChanged trial 0 PENDING; RunEnded 1");
  start();
  EXPECT_EQ(give(Instructed{"first"}), "");
}

TEST_F(EngineTest, AFindingThatEndsTheRunHasTheAddressInTheRunsMessageToo) {
  settings.num_samples = 9;
  settings.frontend = Dict{{"program", Dict{}}};
  start();
  for (std::uint32_t trial = 0; trial < 5; ++trial) {
    create();
    hear(Ended{attempt(trial), 1, Failure{}});
  }
  const RunEnded ended = engine->state().ended().value_or(RunEnded{});
  EXPECT_TRUE(ended.message.ends_with("--retry-failed sweep.")) << ended.message;
}

TEST(Lifecycle, AnIllegalTransitionFailsWithTheHistory) {
  Lifecycle life(attempt(3, 2));
  for (const AttemptEvent event : {AttemptEvent::launch, AttemptEvent::report, AttemptEvent::stop})
    life.apply(event, 1);
  EXPECT_TRUE(fails_with(ErrorKind::internal,
                         "Attempt 2 of trial 3 cannot resize while it is stopping. Its history: "
                         "placed, launch -> starting (2.000 s ago), report -> judging",
                         [&] { life.apply(AttemptEvent::resize, 3); }));
}

TEST_F(EngineTest, AGangOnGpusIsKilledOnlyOnceItsStacksHaveStoodStill) {
  settings.request = make_gang_request({{"gpu", 1}}, 2);
  start();
  node = NodeId{1};
  give(NodeJoined{sim::make_node(1, 2)});
  give(Prepared{{TrialId{0}, Dict{}, settings.request, "", "t0"}});
  for (const std::uint32_t rank : {0U, 1U}) hear(Started{attempt(0), 1, rank});
  hear(RankStats{.attempt = attempt(0), .rank = 1, .collectives = 1});
  hear(report(attempt(0), 1, 0.5));
  const auto is_killed_with = [&](const std::string& stacks) {
    wait(40);
    return hear(Inspection{attempt(0), 1, stacks}).find("Kill") != std::string::npos;
  };
  for (const char* stacks : {"saving", "evaluating", "stuck", "stuck"})
    EXPECT_FALSE(is_killed_with(stacks));
  EXPECT_TRUE(is_killed_with("stuck"));
}

TEST_F(EngineTest, RanksThatATrialHasAddedEndWithItsNode) {
  start();
  create();
  hear(Started{attempt(0), 1});
  hear(AddRanks{attempt(0), 3});
  hear(report(attempt(0), 1, 0.5));
  const Trial& trial = engine->state().trial(TrialId{0});
  EXPECT_EQ(trial.sequence(), 1);
  give(NodeLost{node, "It was switched off."});
  EXPECT_EQ(trial.status, TrialStatus::pending);
}

}  // namespace
}  // namespace stretto
