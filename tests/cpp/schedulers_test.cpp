// The contract that every scheduler keeps, and each one's own rule against a naive reference.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/random.h"
#include "engine/policies.h"
#include "schedule/mutation.h"
#include "sim/simulation.h"
#include "support.h"

namespace stretto {
namespace {

constexpr int kEpochs = 9;
constexpr int kSlots = 4;

Spec spec_of(const std::string& name, Dict options) {
  options.push_back({"time_attr", "training_iteration"});
  return {name, std::move(options)};
}

double x_of(const Value& config) { return config.find("x")->number().value_or(NAN); }

// Each epoch adds x to the score, and takes an uneven time; trial 1's take 20 times as long.
sim::Simulation sweep(const Spec& scheduler, int trials = 30) {
  auto run = sim::simple_simulation(dict_of({"x"}, {real_range(0, 1, 0, false)}), trials,
                                    {"score", Mode::max}, kSlots);
  run.settings.scheduler = scheduler;
  run.settings.mutations = run.settings.space;
  run.checked = true;
  run.workload.step = [](const sim::StepContext& at) -> std::optional<sim::Step> {
    if (at.sequence > kEpochs) return std::nullopt;
    const std::uint32_t trial = index_of(at.attempt.trial);
    const double seconds =
        Random(trial).stream(at.sequence).uniform(0.1, 0.6) * (trial == 1 ? 20 : 1);
    return sim::Step{seconds, Dict{{"score", at.weights += x_of(at.config)}}, true};
  };
  return run;
}

void change_steps(sim::Simulation& run,
                  const std::function<void(const sim::StepContext&, sim::Step&)>& change) {
  run.workload.step = [change, usual = run.workload.step](const sim::StepContext& at) {
    auto step = usual(at);
    if (step) change(at, *step);
    return step;
  };
}

std::vector<Entry> journal_of(sim::Simulation run) {
  std::vector<Entry> entries;
  run.observe = [&](const Entry& entry) { entries.push_back(entry); };
  sim::simulate(run);
  return entries;
}

std::vector<std::uint64_t> epochs_of(const sim::Simulation& run) {
  std::vector<std::uint64_t> epochs;
  const auto state = sim::simulate(run).run;
  for (const Trial& trial : state->trials()) epochs.push_back(trial.sequence());
  return epochs;
}

using Named = std::pair<std::string, Spec>;

class Contract : public testing::TestWithParam<Named> {
 protected:
  sim::Simulation run = sweep(GetParam().second);
  bool clones = scheduler_kind(run.settings).clones;
};

INSTANTIATE_TEST_SUITE_P(
    Schedulers, Contract,
    testing::ValuesIn(std::vector<Named>{
        {"fifo", {"fifo"}},
        {"asha", spec_of("asha", {{"max_t", kEpochs}, {"reduction_factor", 3}, {"brackets", 2}})},
        {"promotion",
         spec_of("asha", {{"max_t", kEpochs}, {"reduction_factor", 3}, {"promote", true}})},
        {"forecasting", {"auto"}},
        {"hyperband", spec_of("hyperband", {{"max_t", kEpochs}})},
        {"bohb", spec_of("hb_bohb", {{"max_t", kEpochs}})},
        {"median", spec_of("median", {{"grace_period", 2}})},
        {"soft_median", spec_of("median", {{"grace_period", 2}, {"hard_stop", false}})},
        {"pbt", spec_of("pbt", {{"perturbation_interval", 2}})},
        {"pb2", spec_of("pb2", {{"perturbation_interval", 2}})},
        {"synch_pbt", spec_of("pbt", {{"perturbation_interval", 2}, {"synch", true}})},
    }),
    [](const auto& named) { return named.param.first; });

TEST_P(Contract, EverySlotIsBusyUntilTheLastTrialHasStarted) {
  RunState state;
  for (const Entry& entry : journal_of(run)) {
    if (entry.time > state.latest_time() && state.has_undrawn_trials()) {
      ASSERT_EQ(state.running().size(), kSlots) << "at " << state.latest_time();
    }
    state.apply(entry);
  }
  EXPECT_EQ(state.count(TrialStatus::terminated), 30);
}

TEST_P(Contract, TheBestConfigRunsItsFullCourseWithNoFinding) {
  for (const auto style : {sim::TrialStyle::function, sim::TrialStyle::trainable_class}) {
    run.workload.style = style;
    if (style == sim::TrialStyle::trainable_class) {
      change_steps(run, [](const auto&, sim::Step& step) { step.checkpoints = false; });
    }
    const auto state = sim::simulate(run).run;
    const Trial& best = *std::ranges::max_element(state->trials(), {},
                                                  [](const Trial& it) { return x_of(it.config); });
    EXPECT_TRUE(best.completed());
    EXPECT_EQ(best.sequence(), kEpochs);
    EXPECT_TRUE(state->findings().empty());
  }
}

TEST_P(Contract, MinimisingTheNegatedScoreDecidesTheSame) {
  const auto maximised = epochs_of(run);
  run.settings.objective.mode = Mode::min;
  change_steps(run, [](const sim::StepContext& at, sim::Step& step) {
    step.metrics = Dict{{"score", -at.weights}};
  });
  EXPECT_EQ(epochs_of(run), maximised);
}

TEST_P(Contract, RestoredAtAnyReportItGivesTheSameVerdict) {
  if (Policies(run.settings).scheduler().traits().forecasts)
    GTEST_SKIP() << "A restore fits its own forecast; auto_scheduler_test.cpp covers it.";
  const std::vector<Entry> entries = journal_of(run);
  for (std::size_t cut = 0; cut < entries.size(); cut += 3) {
    const auto* next = std::get_if<Reported>(&entries[cut].fact);
    if (next == nullptr) continue;
    Policies restored(run.settings);
    for (std::size_t index = 0; index < cut; ++index) restored.replay(entries[index]);
    const RunState& state = restored.state();
    const Decision decision = restored.judge(state.trial(next->trial), next->report, false);
    const bool yields = decision.yields && state.has_undrawn_trials();
    ASSERT_EQ(yields ? Verdict::pause : decision.verdict, next->report.verdict) << "entry " << cut;
  }
}

TEST_P(Contract, ATrialThatCannotPauseIsNeverPausedAndSaidSoOnce) {
  change_steps(run, [](const auto&, sim::Step& step) { step.checkpoints = false; });
  const auto state = sim::simulate(run).run;
  for (const Trial& trial : state->trials()) EXPECT_EQ(trial.attempts, 1);
  const bool pauses = Policies(run.settings).scheduler().traits().needs_pauses;
  EXPECT_EQ(state->findings().size(), pauses ? 1 : 0);
  EXPECT_EQ(state->has_finding("cannot-pause", ""), pauses);
  const bool halves =
      run.settings.scheduler.option("max_t") != nullptr || run.settings.scheduler.name == "auto";
  EXPECT_TRUE(!halves || std::ranges::count(epochs_of(run), kEpochs) < 20);
}

TEST_P(Contract, ADivergedTrialIsNeverPreferred) {
  // Trial 12 is in a bracket with rungs, and has peers before it.
  change_steps(run, [](const sim::StepContext& at, sim::Step& step) {
    if (at.attempt.trial == TrialId{12} && at.sequence <= 4)
      step.metrics = Dict{{"score", at.weights = NAN}};
  });
  const auto state = sim::simulate(run).run;
  const Trial& diverged = state->trial(TrialId{12});
  const bool lets_all_finish = GetParam().first == "fifo" || GetParam().first == "soft_median";
  EXPECT_EQ(diverged.completed(), lets_all_finish || clones);
  if (clones) {
    EXPECT_TRUE(std::isfinite(diverged.value.value_or(NAN)));
  }
}

// It offers nothing while five trials have not ended, paused or not.
class Stingy final : public Searcher {
 public:
  Suggestion suggest(TrialId trial) override {
    if (live_ >= 5) return NoSuggestion::not_yet;
    return Dict{{"x", Random(index_of(trial)).uniform()}};
  }
  bool learns() const override { return true; }
  void on_created(TrialId /*trial*/, const Value& /*config*/) override { ++live_; }
  void on_ended(TrialId /*trial*/, TrialEnd end) override {
    live_ -= end == TrialEnd::paused ? 0 : 1;
  }

 private:
  int live_ = 0;
};

TEST_P(Contract, ASearcherThatWaitsForPausedTrialsIsNoDeadlock) {
  run.make_searcher = [] { return std::make_unique<Stingy>(); };
  EXPECT_EQ(sim::simulate(run).run->count(TrialStatus::terminated), 30);
}

// Drives one scheduler by hand.
class ByHand {
 public:
  ByHand(const Spec& spec, std::uint32_t trials) {
    const Settings settings{.space = dict_of({}, {}),
                            .num_samples = std::int64_t{trials},
                            .objective = {"score", Mode::max},
                            .scheduler = spec};
    state.apply({0, RunStarted{settings}});
    scheduler = make_scheduler(settings, state);
    for (std::uint32_t trial = 0; trial < trials; ++trial)
      scheduler->on_phase(TrialId{trial}, Phase::waiting);
  }

  Verdict report(std::uint32_t number, std::uint64_t epoch, double value,
                 bool can_pause = true) const {
    const TrialId trial{number};
    Report report{.sequence = epoch, .metrics = Dict{{"score", value}}, .can_pause = can_pause};
    if (scheduler->has_reached_max_t(report)) return Verdict::stop;
    scheduler->learn(trial, report);
    const Verdict verdict = report.verdict = scheduler->decide(trial, report).verdict;
    scheduler->observe(Reported{trial, report});
    if (verdict != Verdict::proceed)
      scheduler->on_phase(trial, verdict == Verdict::pause ? Phase::paused : Phase::cut_short);
    return verdict;
  }

  RunState state;

  std::unique_ptr<Scheduler> scheduler;
};

double naive_quantile(std::vector<double> values, double quantile) {
  std::ranges::sort(values);
  const double position = quantile * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - std::floor(position));
}

TEST(Asha, StopsExactlyWhereTheNaiveRungRuleDoes) {
  Random random(1);
  for (const double factor : {1.5, 2.0, 3.0, 4.0}) {
    const ByHand asha(
        spec_of("asha", {{"max_t", 30}, {"grace_period", 2}, {"reduction_factor", factor}}), 300);
    std::map<double, std::map<std::uint32_t, double>, std::greater<>> rungs;
    for (int rung = 0; 2 * std::pow(factor, rung) <= 30; ++rung) rungs[2 * std::pow(factor, rung)];
    for (std::uint32_t trial = 0; trial < 300; ++trial) {
      // Whole scores tie, and long strides pass several rungs at once.
      bool stops = false;
      for (std::uint64_t epoch = 1; !stops; epoch += 1 + random.below(5)) {
        const auto value = static_cast<double>(random.below(12));
        stops = epoch >= 30;
        for (auto& [time, scores] : rungs) {
          if (stops || static_cast<double>(epoch) < time || scores.contains(trial)) continue;
          std::vector<double> earlier;
          for (const auto& [other, its_score] : scores) earlier.push_back(its_score);
          stops = !earlier.empty() && value < naive_quantile(earlier, 1 - (1 / factor));
          scores[trial] = value;
          break;
        }
        ASSERT_EQ(asha.report(trial, epoch, value), stops ? Verdict::stop : Verdict::proceed);
      }
    }
  }
}

TEST(Asha, PromotesExactlyTheBestOfARungThatStillWait) {
  Random random(2);
  const ByHand asha(spec_of("asha", {{"reduction_factor", 3}, {"promote", true}}), 200);
  std::vector<std::pair<double, std::uint32_t>> ranking;
  std::set<std::uint32_t> promoted;
  for (std::uint32_t trial = 0; trial < 200; ++trial) {
    const double value = random.uniform();
    if (asha.report(trial, 1, value) == Verdict::proceed) promoted.insert(trial);
    std::set<std::uint32_t> wanted = promoted;
    wanted.erase(trial);
    while (const auto due = asha.scheduler->next_to_resume(SlotDemand::contested)) {
      asha.scheduler->on_phase(*due, Phase::running);
      promoted.insert(index_of(*due));
    }
    ranking.emplace_back(-value, trial);
    std::ranges::sort(ranking);
    for (std::size_t rank = 0; rank < ranking.size() / 3; ++rank)
      wanted.insert(ranking[rank].second);
    ASSERT_EQ(promoted, wanted);
  }
}

TEST(Asha, ARestoreOwesAPauseOnlyWhereOneWasRecorded) {
  for (const Verdict recorded : {Verdict::proceed, Verdict::pause}) {
    const ByHand asha(spec_of("asha", {{"promote", true}}), 1);
    const Report first{
        .sequence = 1, .metrics = Dict{{"score", 1}}, .can_pause = true, .verdict = recorded};
    asha.scheduler->learn(TrialId{0}, first);
    asha.scheduler->observe(Reported{TrialId{0}, first});
    EXPECT_EQ(asha.report(0, 2, 1), recorded);
  }
}

TEST(HyperBand, GivesEachTrialTheEpochsThatWaitingForWholeRungsWould) {
  struct Bracket {
    std::size_t size;
    std::vector<std::uint64_t> rungs;
  };
  // For max_t=9 and a factor of 3. The run ends in a bracket that it cannot fill.
  for (const bool most_halving_first : {false, true}) {
    const std::vector<Bracket> brackets =
        most_halving_first
            ? std::vector<Bracket>{{9, {1, 3}}, {5, {3}}, {3, {}}, {7, {1, 3}}}
            : std::vector<Bracket>{{3, {}}, {5, {3}}, {9, {1, 3}}, {3, {}}, {4, {3}}};
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      const auto value = [seed](std::size_t trial, std::uint64_t epoch) {
        return Random(seed).stream(trial).stream(epoch).uniform();
      };
      std::vector<std::uint64_t> wanted;
      for (const Bracket& bracket : brackets) {
        std::vector<std::size_t> left(bracket.size);
        std::iota(left.begin(), left.end(), wanted.size());
        wanted.resize(wanted.size() + bracket.size, kEpochs);
        for (const std::uint64_t rung : bracket.rungs) {
          std::ranges::sort(left, std::greater{},
                            [&](std::size_t trial) { return value(trial, rung); });
          for (const std::size_t keep = (left.size() + 2) / 3; left.size() > keep; left.pop_back())
            wanted[left.back()] = rung;
        }
      }
      auto run =
          sweep(spec_of(most_halving_first ? "hb_bohb" : "hyperband", {{"max_t", kEpochs}}), 24);
      change_steps(run, [&](const sim::StepContext& at, sim::Step& step) {
        step.metrics = Dict{{"score", value(index_of(at.attempt.trial), at.sequence)}};
      });
      // Kills and restores change the order of results, and must not change the outcome.
      run.faults = {.crash = 0.01, .delay = 0.2, .most = 5};
      run.fault_seed = seed;
      ASSERT_EQ(epochs_of(run), wanted) << "seed " << seed;
    }
  }
}

TEST(HyperBand, DecidesAllThatAStragglerCannotChange) {
  const ByHand bohb(spec_of("hb_bohb", {{"max_t", 9}}), 9);
  // Three of nine go on, and trial 0 has not reported.
  for (std::uint32_t trial = 1; trial < 9; ++trial) {
    EXPECT_EQ(bohb.report(trial, 1, -1.0 * trial), trial <= 3 ? Verdict::pause : Verdict::stop);
  }
  for (const TrialId sure : {TrialId{1}, TrialId{2}}) {
    ASSERT_EQ(bohb.scheduler->next_to_resume(SlotDemand::contested), sure);
    bohb.scheduler->on_phase(sure, Phase::running);
  }
  EXPECT_FALSE(bohb.scheduler->next_to_resume(SlotDemand::spare));
  EXPECT_EQ(bohb.report(0, 1, 5), Verdict::proceed);
  EXPECT_EQ(bohb.scheduler->next_to_stop(), TrialId{3});
}

TEST(MedianRule, StopsExactlyWhereTheNaiveRuleDoes) {
  Random random(3);
  const ByHand median(spec_of("median", {{"grace_period", 2}, {"min_samples_required", 2}}), 60);
  std::vector<std::vector<double>> curves(60);
  std::set<std::uint32_t> stopped;
  for (int round = 0; round < 600; ++round) {
    const auto trial = static_cast<std::uint32_t>(random.below(curves.size()));
    if (stopped.contains(trial)) continue;
    std::vector<double>& own = curves[trial];
    own.push_back(random.uniform());
    std::vector<double> means;
    for (const std::vector<double>& other : curves) {
      if (&other == &own || own.size() < 2 || other.size() < own.size()) continue;
      means.push_back(std::accumulate(other.begin() + 1, other.begin() + std::ssize(own), 0.0) /
                      static_cast<double>(own.size() - 1));
    }
    if (means.size() >= 2 && std::ranges::max(own) < naive_quantile(means, 0.5))
      stopped.insert(trial);
    ASSERT_EQ(median.report(trial, own.size(), own.back(), false),
              stopped.contains(trial) ? Verdict::stop : Verdict::proceed);
  }
  EXPECT_GT(stopped.size(), 5);
}

TEST(Pbt, InSynchTheWorstQuarterClonesTheBestAtEveryRound) {
  RunState state;
  std::map<std::uint64_t, int> clones;
  std::vector<double> scores;
  for (const Entry& entry :
       journal_of(sweep(spec_of("pbt", {{"perturbation_interval", 3}, {"synch", true}}), 8))) {
    if (const auto* clone = std::get_if<Cloned>(&entry.fact)) {
      const Trial& trial = state.trial(clone->trial);
      scores.clear();
      for (const Trial& member : state.trials()) {
        ASSERT_EQ(member.sequence(), trial.sequence());
        scores.push_back(member.value.value_or(NAN));
      }
      std::ranges::sort(scores);
      EXPECT_LE(trial.value, scores[1]);
      EXPECT_GE(state.trial(clone->source).value, scores[6]);
      ++clones[trial.sequence()];
    }
    state.apply(entry);
  }
  EXPECT_EQ(clones, (std::map<std::uint64_t, int>{{3, 2}, {6, 2}, {9, 2}}));
}

TEST(Pbt, ImprovesAPopulationThatTakesTurnsOrSavesOnRequest) {
  const auto mean_score = [](const sim::Simulation& run) {
    double sum = 0;
    const auto state = sim::simulate(run).run;
    for (const Trial& trial : state->trials()) sum += trial.value.value_or(NAN);
    return sum / static_cast<double>(state->trials().size());
  };
  for (const int population : {kSlots, 4 * kSlots}) {
    auto run = sweep(spec_of("pbt", {{"perturbation_interval", 1}}), population);
    run.workload.style = sim::TrialStyle::trainable_class;
    change_steps(run, [](const auto&, sim::Step& step) { step = {1, step.metrics, false}; });
    EXPECT_GT(mean_score(run), 1.2 * mean_score(sweep({"fifo"}, population)));
  }
}

std::set<std::string> mutations_of(const Value& value, const Space& domain, double resample = 0) {
  Random random(4);
  std::set<std::string> seen;
  for (int draw = 0; draw < 200; ++draw)
    seen.insert(brief_text(mutate(value, domain, {resample, {1.2, 0.8}}, random)));
  return seen;
}

TEST(Mutation, ScalesWithinTheDomainAndMovesAChoiceToANeighbour) {
  using Seen = std::set<std::string>;
  const Space sizes = choice({constant(16), constant(32), constant(64), constant("all")});
  EXPECT_EQ(mutations_of(0.8, real_range(0, 0.9, 0, false)), (Seen{"0.64", "0.9"}));
  EXPECT_EQ(mutations_of(0.2, real_range(0, 1, 0.1, false)), (Seen{"0.1", "0.3"}));
  EXPECT_EQ(mutations_of(1, integer_range(1, 9, 1, false)), (Seen{"1", "2"}));
  EXPECT_EQ(mutations_of(8, integer_range(1, 9, 1, false)), (Seen{"6", "8"}));
  EXPECT_EQ(mutations_of(40, integer_range(1, 45, 8, false)), (Seen{"32", "40"}));
  EXPECT_EQ(mutations_of(10, computed("handle")), (Seen{"8", "12"}));
  EXPECT_EQ(mutations_of(10, computed("handle"), 1), (Seen{"handle"}));
  EXPECT_EQ(mutations_of(64, sizes), (Seen{"32", "all"}));
  EXPECT_EQ(mutations_of(16, sizes), (Seen{"16", "32"}));
  EXPECT_EQ(mutations_of(7, sizes).size(), 4);
}

TEST(Mutation, ReachesNestedKeysAndFillsThoseThatTheSpaceLacks) {
  const Space mutations = dict_of({"opt"}, {dict_of({"lr"}, {choice({constant(5)})})});
  EXPECT_EQ(mutations_of(Dict{{"opt", Dict{{"b", 1}}}}, mutations),
            (std::set<std::string>{"{'opt': {'b': 1, 'lr': 5}}"}));
  EXPECT_TRUE(fails_with(ErrorKind::invalid, "same shape",
                         [&] { mutations_of(Dict{{"opt", "sgd"}}, mutations); }));
  const auto parameters = parameters_of(
      with_mutated_parameters(dict_of({"opt"}, {constant(Dict{{"b", 1}})}), mutations));
  ASSERT_EQ(parameters.size(), 1);
  EXPECT_EQ(parameters[0].name, "opt/lr");
}

}  // namespace
}  // namespace stretto
