#include "search/searcher.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "journal/settings.h"
#include "search/model_searcher.h"
#include "search/wrappers.h"

namespace stretto {
namespace {

// Stands in for the front end's own searcher where the settings are only checked.
class Absent final : public Searcher {
 public:
  Suggestion suggest(TrialId /*trial*/) override {
    fail(ErrorKind::invalid, "This run's searcher is a Python object. Restore it from Python.");
  }
};

SearcherKind describe_frontend_searcher() {
  return {{kFrontendAlgorithm}, [](const SearchTask&) -> std::unique_ptr<Searcher> {
            return std::make_unique<Absent>();
          }};
}
const Registered<SearcherKind> frontend_searcher(describe_frontend_searcher);

// An option that is a string or a list of them.
std::vector<std::string> strings_of(const Spec& spec, std::string_view key) {
  const Value* option = spec.option(key);
  if (option == nullptr) return {};
  std::vector<std::string> strings;
  for (const Value& each : option->sequence() != nullptr ? *option->sequence() : List{*option}) {
    require(each.as<std::string>() != nullptr, "{} must be a string or a list of them, not {}.",
            key, brief_text(*option));
    strings.push_back(to_text(each));
  }
  return strings;
}

}  // namespace

std::vector<AlgorithmOption> SearcherKind::common_options() {
  return {{"points_to_evaluate", {}, "Configs that come first; they may be partial"},
          {"metric", {}, "What it optimises, in place of the run's; a list searches for a front"},
          {"mode", {}, "Whether min or max is best for each metric, in place of the run's mode"},
          {"repeat", {}, "Runs each config this often, and learns from the mean"},
          {"set_index", true, "With repeat, a config has its number under __trial_index__"},
          {"batch", {}, "Suggests this many trials, and no more until they have all stopped"}};
}

SearchTask SearcherKind::with_defaults(SearchTask task) const {
  task.spec = about.with_defaults(std::move(task.spec));
  return task;
}

std::unique_ptr<Searcher> SearcherKind::make_for(const SearchTask& task) const {
  if (make != nullptr) return make(with_defaults(task));
  require(!search_objectives(task).empty(),
          "The searcher must know what to optimise. Set {} and {}.",
          setting_name("metric", R"("loss")"), setting_name("mode", R"("min")"));
  return std::make_unique<ModelSearcher>(with_defaults(task), make_model);
}

std::vector<Objective> search_objectives(const SearchTask& task) {
  std::vector<std::string> metrics = strings_of(task.spec, "metric");
  std::vector<std::string> modes = strings_of(task.spec, "mode");
  const Objective& of_run = task.objective;
  if (modes.empty() && of_run.mode != Mode::unset) modes.emplace_back(name_of(of_run.mode));
  if (modes.empty()) return {};
  if (metrics.empty()) metrics.push_back(of_run.metric.empty() ? "_metric" : of_run.metric);
  require(metrics.size() == modes.size(),
          "The searcher has {} but {}. Give a mode for each metric.",
          count_of(static_cast<double>(metrics.size()), "metric"),
          count_of(static_cast<double>(modes.size()), "mode"));
  std::vector<Objective> objectives;
  for (const std::string& metric : metrics) {
    const Objective& own = objectives.emplace_back(metric, parse_mode(modes[objectives.size()]));
    require(own.complete(), "The searcher has an empty metric or mode.");
    require(metric != of_run.metric || of_run.mode == Mode::unset || of_run.mode == own.mode,
            R"(The searcher has mode="{}" for '{}', and the run has mode="{}". Remove one.)",
            name_of(own.mode), metric, name_of(of_run.mode));
  }
  return objectives;
}

std::unique_ptr<Searcher> make_searcher(const SearchTask& task, std::unique_ptr<Searcher> own) {
  const Spec& spec = task.spec;
  std::unique_ptr<Searcher> searcher = std::move(own);
  if (!searcher) searcher = Registered<SearcherKind>::find(spec.name).make_for(task);
  if (spec.option("impute") != nullptr)
    searcher = by_best_values(std::move(searcher), task.objective, spec.string("impute"));
  if (spec.option("repeat") != nullptr) {
    searcher = repeated(std::move(searcher), count_option(spec, "repeat", 1),
                        spec.flag("set_index", true), search_objectives(task));
  }
  if (spec.option("batch") != nullptr)
    searcher = batched(std::move(searcher), count_option(spec, "batch", 1));
  return searcher;
}

}  // namespace stretto
