#include "search/searcher.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "search/choose.h"
#include "search/model_searcher.h"
#include "search/variants.h"
#include "search/wrappers.h"

namespace stretto {
namespace {

struct NamedModel {
  std::string_view name;
  std::unique_ptr<Model> (*make)(const SearchTask&, const Encoding&);
};
constexpr std::array<NamedModel, 7> kModels{{{"sobol", nullptr},
                                             {"tpe", make_tpe},
                                             {"gp", make_gp},
                                             {"cma_es", make_cma_es},
                                             {"cqr", make_quantile_trees},
                                             {"forest", make_forest},
                                             {"bohb", make_bohb}}};

// Stands in for the front end's own searcher where the settings are only checked.
class Absent final : public Searcher {
 public:
  Suggestion suggest(TrialId /*trial*/) override {
    fail(ErrorKind::invalid, "This run's searcher is a Python object. Restore it from Python.");
  }
};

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

std::unique_ptr<Searcher> make_native(const SearchTask& task, const SearcherChoice& choice) {
  const std::string& name = choice.name;
  if (name.empty() || name == "variants")
    return std::make_unique<VariantSearcher>(task.spec, task.space, task.seed);
  if (name == "frontend") return std::make_unique<Absent>();
  const auto* model = std::ranges::find(kModels, name, &NamedModel::name);
  require(model != kModels.end(), "There is no searcher named '{}'.", name);
  require(
      model->make == nullptr || !search_objectives(task).empty(),
      R"(The searcher must know what to optimise. Set both in TuneConfig, as in metric="loss", )"
      R"(mode="min".)");
  if (!choice.forest_for_partial_curves) return std::make_unique<ModelSearcher>(task, model->make);
  return std::make_unique<ModelSearcher>(task, [&](const SearchTask&, const Encoding& encoding) {
    return by_curves(model->make(task, encoding), make_forest(task, encoding));
  });
}

}  // namespace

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
  if (!searcher)
    searcher =
        make_native(task, spec.name == "auto" ? choose_searcher(task) : SearcherChoice{spec.name});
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

std::optional<std::uint64_t> count_planned_trials(const Spec& spec, const Space& space,
                                                  std::int64_t num_samples) {
  require(num_samples >= 1 || num_samples == -1,
          "num_samples must be at least 1, or -1 for no end, not {}.", num_samples);
  if (num_samples == -1) return std::nullopt;
  const double count =
      std::min(VariantSearcher(spec, space, 0).trials_in(static_cast<double>(num_samples)),
               spec.number("most_trials", HUGE_VAL));
  // More than ids can number is, in practice, a run that something else ends.
  if (count > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint64_t>(count);
}

}  // namespace stretto
