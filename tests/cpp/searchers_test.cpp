// The contract that every model-based searcher keeps.
#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <span>

#include "search/auto.h"
#include "search/searcher.h"
#include "search/wrappers.h"
#include "support.h"

namespace stretto {
namespace {

// None is a failure.
using Loss = std::function<std::optional<double>(const Value&)>;

Space unit() { return real_range(0, 1, 0, false); }
Space square() { return dict_of({"x", "y"}, {unit(), unit()}); }
double at(const Value& config, std::string_view name) { return *config.find(name)->number(); }

double bowl(const Value& config) {
  return std::hypot(at(config, "x") - 0.2, at(config, "y") - 0.7);
}

Space choice_of(const List& values) {
  std::vector<Space> options;
  for (const Value& value : values) options.push_back(constant(value));
  return choice(options);
}

// Drives a searcher as a run does.
class Search {
 public:
  explicit Search(const SearchTask& task) : searcher_(make_searcher(task)) {}

  Value start() {
    const auto trial = static_cast<TrialId>(configs.size());
    configs.push_back(std::get<Value>(searcher_->suggest(trial)));
    searcher_->on_created(trial, configs.back());
    return configs.back();
  }

  void report(std::size_t trial, std::uint64_t epoch, double loss) {
    searcher_->on_report(static_cast<TrialId>(trial),
                         {.sequence = epoch, .metrics = Dict{{"loss", loss}}});
  }

  void end(std::size_t trial, TrialEnd how) {
    searcher_->on_ended(static_cast<TrialId>(trial), how);
  }

  void evaluate(std::size_t trials, const Loss& loss, std::size_t at_once = 1) {
    for (std::size_t done = 0; done < trials; done += at_once) {
      for (std::size_t started = 0; started < at_once; ++started) start();
      for (std::size_t trial = configs.size() - at_once; trial < configs.size(); ++trial) {
        const auto value = loss(configs[trial]);
        if (value) report(trial, 1, *value);
        end(trial, value ? TrialEnd::completed : TrialEnd::failed);
      }
    }
  }

  double share_of_last(std::size_t count, const std::function<bool(const Value&)>& holds) const {
    const auto hits = std::ranges::count_if(std::span(configs).last(count), holds);
    return static_cast<double>(hits) / static_cast<double>(count);
  }

  std::size_t distinct() const {
    std::set<std::string> texts;
    for (const Value& config : configs) texts.insert(to_text(config));
    return texts.size();
  }

  List configs;

 private:
  std::unique_ptr<Searcher> searcher_;
};

// It is 0.126 of the square.
bool is_near_the_bottom(const Value& config) { return bowl(config) < 0.2; }

class SearcherContract : public testing::TestWithParam<const char*> {
 protected:
  SearchTask task{{GetParam(), {}}, square(), {"loss", Mode::min}, 1, 100};
};

INSTANTIATE_TEST_SUITE_P(Searchers, SearcherContract,
                         testing::Values("tpe", "gp", "cma_es", "cqr", "bohb", "forest", "auto"),
                         [](const auto& named) { return named.param; });

TEST_P(SearcherContract, ItLearnsWhereTheGoodConfigsAreAlsoWithTrialsPending) {
  for (const std::size_t at_once : {1U, 4U}) {
    Search search(task);
    search.evaluate(100, bowl, at_once);
    EXPECT_GT(search.share_of_last(70, is_near_the_bottom), 0.25) << at_once;
    EXPECT_EQ(search.distinct(), 100);
  }
}

TEST_P(SearcherContract, TheSeedDecidesTheConfigsAndTheModeOnlyTheSign) {
  const auto configs = [&](double sign) {
    Search search(task);
    search.evaluate(50, [&](const Value& config) { return sign * bowl(config); });
    return search.configs;
  };
  const List minimised = configs(1);
  task.objective.mode = Mode::max;
  EXPECT_EQ(configs(-1), minimised);
  ++task.seed;
  EXPECT_NE(configs(-1), minimised);
}

TEST_P(SearcherContract, NoConfigComesTwiceWhileAnUntriedOneRemains) {
  task.space =
      dict_of({"a", "b", "c"}, {integer_range(0, 4, 1, false), choice_of({"u", "v", "w", "v"}),
                                real_range(0, 1, .25, false)});
  task.num_samples = -1;
  Search search(task);
  const auto loss = [](const Value& config) { return at(config, "a") + at(config, "c"); };
  search.evaluate(60, loss, 4);
  EXPECT_EQ(search.distinct(), 60);
  search.evaluate(4, loss);
  EXPECT_EQ(search.distinct(), 60);
}

TEST_P(SearcherContract, ItAvoidsTheRegionWhereTrialsFailOrDiverge) {
  for (const auto broken : {std::optional<double>(), std::optional<double>(NAN)}) {
    Search search(task);
    const auto is_broken = [](const Value& config) { return at(config, "x") > 0.5; };
    search.evaluate(100, [&](const Value& config) {
      return is_broken(config) ? broken : std::abs(at(config, "y") - 0.5);
    });
    EXPECT_LT(search.share_of_last(70, is_broken), 0.3);
  }
}

TEST_P(SearcherContract, ItKeepsToEveryKindOfDomainAndLearnsTheBranch) {
  const Opaque handle{"pickle", std::make_shared<const Value>("<object>")};
  const Space sgd = dict_of({"momentum"}, {real_range(0.5, 0.9, 0.1, false)});
  const Space adam = dict_of({"betas"}, {tuple_of({unit(), constant(0.999)})});
  task.space = dict_of({"lr", "width", "noise", "optimiser", "data"},
                       {real_range(1e-6, 1, 0, true), integer_range(16, 256, 16, false),
                        normal(5, 2, 0), choice({sgd, constant("none"), adam}), constant(handle)});
  const auto takes_adam = [](const Value& config) { return config.find("optimiser/betas"); };
  Search search(task);
  search.evaluate(100, [&](const Value& config) {
    return std::abs(std::log10(at(config, "lr")) + 4) + (takes_adam(config) ? 0 : 10);
  });
  for (const Value& config : search.configs) {
    EXPECT_TRUE(at(config, "lr") >= 1e-6 && at(config, "lr") <= 1);
    EXPECT_EQ(*config.find("width")->as<std::int64_t>() % 16, 0);
    EXPECT_TRUE(std::isfinite(at(config, "noise")));
    EXPECT_EQ(*config.find("data"), Value(handle));
    if (const Value* betas = takes_adam(config)) {
      EXPECT_EQ(betas->as<Tuple>()->items.at(1), Value(0.999));
    } else if (config.find("optimiser/momentum") != nullptr) {
      EXPECT_NEAR(std::remainder(at(config, "optimiser/momentum"), 0.1), 0, 1e-12);
    }
  }
  EXPECT_GT(search.share_of_last(50, takes_adam), 0.55);
}

TEST_P(SearcherContract, PresetsComeFirstAndMayBePartial) {
  task.spec.options =
      Dict{{"points_to_evaluate", List{Dict{{"x", 0.5}, {"y", 0.25}}, Dict{{"y", 0.75}}}}};
  Search search(task);
  EXPECT_EQ(search.start(), Value(Dict{{"x", 0.5}, {"y", 0.25}}));
  const Value partial = search.start();
  EXPECT_EQ(at(partial, "y"), 0.75);
  EXPECT_TRUE(at(partial, "x") >= 0 && at(partial, "x") <= 1);
}

TEST_P(SearcherContract, ATrialThatWasCutShortIsNotBlamedForItsFewEpochs) {
  if (task.spec.name == "bohb") GTEST_SKIP() << "It learns only from the trials that ran on.";
  task.cuts_trials = true;
  double shares = 0;
  for (task.seed = 1; task.seed <= 3; ++task.seed) {
    Search search(task);
    for (std::size_t trial = 0; trial < 120; ++trial) {
      const Value config = search.start();
      // Only poor trials run on, and time helps more than any config does.
      const std::uint64_t epochs =
          trial < 20 && !is_near_the_bottom(config) && trial % 4 == 0 ? 9 : 1;
      for (std::uint64_t epoch = 1; epoch <= epochs; ++epoch)
        search.report(trial, epoch, bowl(config) + (9 / static_cast<double>(epoch)));
      search.end(trial, epochs == 9 ? TrialEnd::completed : TrialEnd::cut_short);
    }
    shares += search.share_of_last(60, is_near_the_bottom);
  }
  EXPECT_GT(shares / 3, 0.25);
}

TEST_P(SearcherContract, LossesThatTieOrOverflowDoNoHarm) {
  const std::vector<std::vector<double>> patterns{
      {1}, {NAN}, {1e308, -1e308, 0}, {HUGE_VAL, -HUGE_VAL, 1}};
  for (const std::vector<double>& losses : patterns) {
    Search search(task);
    search.evaluate(50,
                    [&](const Value&) { return losses[search.configs.size() % losses.size()]; });
    EXPECT_EQ(search.distinct(), 50);
    EXPECT_EQ(search.share_of_last(50, [](const Value& config) { return bowl(config) < 2; }), 1);
  }
}

TEST(Wrappers, PassTheSchedulersAdviceOn) {
  struct Advised final : Searcher {
    Suggestion suggest(TrialId /*trial*/) override { return Value(wants_random); }
    void on_advice(const Advice& advice) override { wants_random = advice.wants_random; }
    bool wants_random = false;
  };
  const Objective loss{"loss", Mode::min};
  const auto searcher = batched(
      repeated(by_best_values(std::make_unique<Advised>(), loss, "worst"), 2, false, {loss}), 4);
  searcher->on_advice({.wants_random = true});
  EXPECT_EQ(std::get<Value>(searcher->suggest(TrialId{0})), Value(true));
}

TEST(AutoSearcher, ChoosesByTheSpaceTheBudgetAndTheScheduler) {
  const auto chosen = [](const Space& space, std::int64_t trials, bool cuts_trials = false) {
    SearchTask task{{"auto", {}}, space, {"loss", Mode::min}, 0, trials};
    task.cuts_trials = cuts_trials;
    const SearcherChoice choice = choose_searcher(task);
    return choice.name + (choice.forest_for_partial_curves ? "+forest" : "");
  };
  EXPECT_EQ(chosen(square(), 50), "gp");
  EXPECT_EQ(chosen(square(), 50, true), "gp+forest");
  EXPECT_EQ(chosen(square(), 5, true), "sobol");
  EXPECT_EQ(chosen(square(), 5000), "tpe");
  EXPECT_EQ(chosen(dict_of({"a"}, {choice({square(), constant(1)})}), 50), "tpe");
  EXPECT_EQ(chosen(dict_of({"a"}, {integer_range(0, 40, 1, false)}), 50), "sobol");
  EXPECT_EQ(chosen(dict_of({"a"}, {grid({constant(1), constant(2)})}), 50), "random");
}

TEST(AutoSearcher, KeepsItsGaussianProcessWhereTrialsReportOnce) {
  SearchTask task{{"auto", {}}, square(), {"loss", Mode::min}, 1, 40};
  Search without_scheduler(task);
  without_scheduler.evaluate(40, bowl);
  task.cuts_trials = true;
  Search search(task);
  for (std::size_t trial = 0; trial < 40; ++trial) {
    search.report(trial, 1, bowl(search.start()));
    // The scheduler cannot know at first that a report is a trial's last.
    search.end(trial, trial == 1 ? TrialEnd::cut_short : TrialEnd::completed);
  }
  EXPECT_EQ(search.configs, without_scheduler.configs);
}

}  // namespace
}  // namespace stretto
