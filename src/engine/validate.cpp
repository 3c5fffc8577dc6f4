#include "engine/validate.h"

#include "core/error.h"
#include "core/limits.h"
#include "engine/search_feed.h"
#include "schedule/scheduler.h"
#include "schedule/stop_rule.h"

namespace stretto {

void validate(const CheckpointPolicy& policy) {
  require(policy.keep_per_trial.value_or(1) >= 1,
          "num_to_keep must be at least 1, or None to keep every checkpoint.");
  require(policy.keep_per_run.value_or(1) >= 1,
          "num_to_keep_in_run must be at least 1, or None to keep every checkpoint.");
}

void validate(const Settings& settings) {
  require(settings.space.kind == SpaceKind::dict || settings.space.kind == SpaceKind::grid,
          "param_space must be a dict.");
  const std::size_t parameters = parameters_of(settings.space).size();
  require(parameters <= kMaxParameters,
          "The space has {} searched parameters, and the limit is {}.", parameters, kMaxParameters);
  require(settings.max_concurrent.value_or(1) >= 1, "max_concurrent_trials must be at least 1.");
  require(settings.time_budget_s.value_or(1) > 0, "time_budget_s must be above 0.");
  require(settings.trial_timeout_s.value_or(1) > 0, "trial_timeout_s must be above 0.");
  require(settings.silence_s > 0, "silence_warning_s must be above 0.");
  require(settings.max_failures >= -1, "max_failures must be 0 or more, or -1 for no limit.");
  require(!settings.fail_fast || settings.max_failures == 0,
          "fail_fast ends the run at the first failure, so max_failures must be 0.");
  validate(settings.checkpoints);

  const Objective objective = effective_objective(settings.scheduler, settings.objective);
  require(
      !settings.checkpoints.keep_per_run || objective.complete() ||
          settings.checkpoints.rank_by.complete(),
      "num_to_keep_in_run keeps the best checkpoints, so it needs a metric and a mode. Set them "
      "in TuneConfig, or set checkpoint_score_attribute.");
  require(count_planned_trials(settings.searcher, settings.space, settings.num_samples) ||
              settings.num_samples == -1,
          "num_samples={} makes more than {} trials, which is the limit. For a run that something "
          "else ends, use -1.",
          settings.num_samples, UINT32_MAX);
  const bool searcher_learns = make_searcher(settings)->learns();
  if (make_scheduler(settings.scheduler, objective, settings.search_seed)->clones()) {
    require(!searcher_learns,
            "PopulationBasedTraining changes configs as trials run, so a searcher would learn from "
            "configs that did not give the results. Remove search_alg.");
    require(settings.num_samples > 0,
            "num_samples is the size of PopulationBasedTraining's population, so it cannot be -1.");
  }
  for (const Spec& rule : settings.stop_rules) make_stop_rule(rule);
}

}  // namespace stretto
