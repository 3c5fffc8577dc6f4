#include "engine/validate.h"

#include "core/error.h"
#include "core/limits.h"
#include "schedule/scheduler.h"
#include "schedule/stop_rule.h"
#include "search/feed.h"

namespace stretto {
namespace {

void validate_reruns(const Settings& settings) {
  const std::string name = setting_name("rerun_best");
  require(settings.effective_objective().complete() &&
              search_objectives(search_task(settings)).size() == 1,
          "{} compares configs by one metric. Set {} and {}.", name,
          setting_name("metric", R"("loss")"), setting_name("mode", R"("min")"));
  require(settings.num_samples > 0 || settings.time_budget_s,
          "{} spends the end of the budget, so the run needs one. Set {} or {}.", name,
          setting_name("num_samples"), setting_name("time_budget_s"));
  require(!scheduler_kind(settings).clones,
          "In population based training a result comes from many configs, so {} cannot repeat it.",
          name);
  require(settings.searcher.option("repeat") == nullptr,
          "The searcher already repeats every config. Remove that, or {}.", name);
  require(settings.planned_reruns() >= 2 * settings.finalist_count(),
          "{} runs {} at least twice each, in at most a third of the trials. Raise {} to {}, or "
          "rerun fewer.",
          name, count_of(static_cast<double>(settings.finalist_count()), "config"),
          setting_name("num_samples"), 6 * settings.finalist_count());
  const Value* points = settings.searcher.option("points_to_evaluate");
  const std::size_t presets = settings.has_starting_config() ? points->sequence()->size() : 0;
  require(settings.planned_trials().value_or(UINT64_MAX) - settings.planned_reruns() >= presets,
          "{} takes {} of the trials, which leaves too few for all of {}. Raise {}.", name,
          settings.planned_reruns(), setting_name("points_to_evaluate"),
          setting_name("num_samples"));
}

}  // namespace

// Each setting's own range is checked when it is set, so this checks how they go together.
void validate(const Settings& settings) {
  require(settings.space.kind == SpaceKind::dict || settings.space.kind == SpaceKind::grid,
          "param_space must be a dict.");
  const std::size_t parameters = parameters_of(settings.space).size();
  require(parameters <= kMaxParameters,
          "The space has {} searched parameters, and the limit is {}.", parameters, kMaxParameters);
  require(!settings.fail_fast || settings.max_failures == 0,
          "{} ends the run at the first failure, so {} must be 0.", setting_name("fail_fast"),
          setting_name("max_failures"));
  require(!settings.checkpoints.keep_per_run || settings.effective_objective().complete() ||
              settings.checkpoints.rank_by.complete(),
          "{} keeps the best checkpoints, so it needs a metric and a mode. Set {} and {}.",
          setting_name("num_to_keep_in_run"), setting_name("metric", R"("loss")"),
          setting_name("mode", R"("min")"));
  require(settings.planned_trials() || settings.num_samples == -1,
          "{} makes more than {} trials, which is the limit. For a run that something else ends, "
          "use -1.",
          setting_name("num_samples", std::to_string(settings.num_samples)), UINT32_MAX);

  require(settings.constraints.empty() || settings.effective_objective().complete(),
          "{} limits which result is the best, so it needs a metric and a mode. Set {} and {}.",
          setting_name("constraints"), setting_name("metric", R"("loss")"),
          setting_name("mode", R"("min")"));
  if (settings.rerun_best) validate_reruns(settings);
  require(!settings.defined_by_trials ||
              (settings.searcher.name != kFrontendAlgorithm &&
               settings.searcher.option("repeat") == nullptr && !scheduler_kind(settings).clones),
          "An objective that asks for its parameters has no space to give to a searcher of your "
          "own, a Repeater or population based training. Use one of Stretto's searchers.");

  const bool searcher_learns = make_searcher(settings)->learns();
  make_scheduler(settings, RunState());
  if (scheduler_kind(settings).clones) {
    require(!searcher_learns,
            "Population based training changes configs as trials run, so a searcher would learn "
            "from configs that did not give the results. Remove {}.",
            setting_name("search_alg"));
    require(settings.num_samples > 0,
            "{} is the size of the population in population based training, so it cannot be -1.",
            setting_name("num_samples"));
  }
  for (const Spec& rule : settings.stop_rules) make_stop_rule(rule);
}

}  // namespace stretto
