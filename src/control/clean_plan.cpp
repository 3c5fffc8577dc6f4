#include "control/clean_plan.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "control/inbox.h"
#include "core/error.h"
#include "os/files.h"
#include "report/summary.h"
#include "state/ranking.h"
#include "view/front.h"

namespace stretto {
namespace {

using CheckpointId = std::pair<TrialId, std::uint32_t>;
using SparedCheckpoints = std::map<CheckpointId, SpareReason>;

// This covers every restore that engine/outcome.cpp allows: with more time, a larger max_t or
// failed trials retried. A reason that is not listed here counts as one that a restore undoes.
bool may_go_on(const RunState& run, const Trial& trial) {
  using enum StopReason;
  constexpr std::array kForGood = {returned,    reported_done, stop_rule, scheduler,
                                   run_stopped, not_resumed,   user};
  return trial.status != TrialStatus::terminated || run.settings().training || trial.is_to_reopen ||
         std::ranges::count(kForGood, trial.stop_reason) == 0;
}

// Where no checkpoint has a value, results give the last one for the best. `trial` has some.
std::uint32_t best_checkpoint_of(RunView& view, const Trial& trial, const Objective& objective) {
  const auto best =
      objective.complete() ? view.best_report(trial.id, objective, true) : std::nullopt;
  return best ? best->checkpoint.value() : trial.checkpoints.back().index;
}

// Ranks by each trial's best report, or by its best that has a checkpoint.
std::vector<const Trial*> ranked_by_best(RunView& view, const Objective& objective,
                                         std::size_t most, bool with_checkpoint) {
  const auto value_of = [&](const Trial& trial) {
    const auto best = view.best_report(trial.id, objective, with_checkpoint);
    return best ? best->number(objective.metric) : std::nullopt;
  };
  return best_trials(view.state(), objective, value_of, most);
}

// Results offer the best by any report, and the best by the trials' last reports.
void spare_best(RunView& view, const Objective& objective, SparedCheckpoints& spared) {
  if (!objective.complete()) return;
  for (const bool with_checkpoint : {false, true}) {
    for (const Trial* best : ranked_by_best(view, objective, 1, with_checkpoint)) {
      if (!best->checkpoints.empty())
        spared.try_emplace({best->id, best_checkpoint_of(view, *best, objective)},
                           SpareReason::best);
    }
  }
  const auto leader = view.best_trial(objective, "last", true);
  if (!leader || view.state().trial(*leader).checkpoints.empty()) return;
  spared.try_emplace({*leader, view.state().trial(*leader).checkpoints.back().index},
                     SpareReason::best);
}

// With several objectives, each trial on the front is a best one.
void spare_front(const RunState& run, const std::vector<Objective>& objectives,
                 SparedCheckpoints& spared) {
  for (const Trial* trial : front_of(run, objectives)) {
    if (!trial->checkpoints.empty())
      spared.try_emplace({trial->id, trial->checkpoints.back().index}, SpareReason::best);
  }
}

void spare_needed(RunView& view, const Trial& trial, SparedCheckpoints& spared) {
  const RunState& run = view.state();
  if (trial.inherited)
    spared.try_emplace({trial.resumes_from(), trial.inherited->index}, SpareReason::cloned);
  if (trial.checkpoints.empty()) return;
  const SpareReason reason = trial.is_final() ? SpareReason::restorable : SpareReason::unfinished;
  spared.try_emplace({trial.id, trial.checkpoints.back().index}, reason);
  // Its rank is not settled, so its best may yet be the run's.
  if (!trial.is_final())
    spared.try_emplace({trial.id, best_checkpoint_of(view, trial, run.objective())}, reason);
}

SparedCheckpoints spared_checkpoints(RunView& view, const Objective& asked,
                                     const std::set<TrialId>& called_on) {
  const RunState& run = view.state();
  SparedCheckpoints spared;
  std::vector<Objective> objectives = objectives_of(run);
  if (objectives.size() > 1) spare_front(run, objectives, spared);
  objectives.insert(objectives.end(), {asked, run.objective(), run.score_attribute()});
  std::set<std::pair<std::string, Mode>> seen;
  for (const Objective& objective : objectives) {
    if (seen.emplace(objective.metric, objective.mode).second) spare_best(view, objective, spared);
  }
  for (const Trial& trial : run.trials()) {
    if (may_go_on(run, trial) || called_on.contains(trial.id)) spare_needed(view, trial, spared);
  }
  return spared;
}

Objective objective_for(RunView& view, const CleanRule& rule) {
  const RunState& run = view.state();
  Objective objective = rule.objective;
  for (const Objective& own : {run.objective(), run.score_attribute()}) {
    if (!objective.complete()) objective = own;
  }
  if (rule.keep == CleanRule::Keep::last && !rule.trials && !rule.objective.complete())
    return objective;
  require(objective.complete(),
          "The run has no single metric to tell the best checkpoints by. Name one, as in --metric "
          "loss --mode min, or pass --keep last.");
  require(!ranked_by_best(view, objective, 1, false).empty(),
          "No trial has a value of '{}' to tell the best checkpoints by. Reported so far: {}.",
          objective.metric, join_some(view.metric_names(), 20));
  return objective;
}

std::set<CheckpointId> kept_by_rule(RunView& view, const CleanRule& rule,
                                    const Objective& objective) {
  using enum CleanRule::Keep;
  std::vector<const Trial*> trials;
  if (rule.trials) {
    trials = ranked_by_best(view, objective, *rule.trials, false);
  } else {
    for (const Trial& trial : view.state().trials()) trials.push_back(&trial);
  }
  std::set<CheckpointId> kept;
  for (const Trial* trial : trials) {
    if (trial->checkpoints.empty()) continue;
    if (rule.keep != best) kept.emplace(trial->id, trial->checkpoints.back().index);
    if (rule.keep != last) kept.emplace(trial->id, best_checkpoint_of(view, *trial, objective));
    if (rule.keep != all) continue;
    for (const KeptCheckpoint& own : trial->checkpoints) kept.emplace(trial->id, own.index);
  }
  return kept;
}

}  // namespace

std::uint64_t CleanPlan::bytes() const {
  std::uint64_t sum = 0;
  for (const Removal& removal : removals) sum += removal.bytes;
  return sum;
}

std::set<TrialId> trials_called_on(const RunLocation& location) {
  std::set<TrialId> trials;
  for (const Instructed& waiting : read_inbox(location)) {
    const auto* ordered = waiting.accepted<TrialInstruction>();
    if (ordered != nullptr && ordered->order == Order::run_on)
      trials.insert(ordered->trials.begin(), ordered->trials.end());
    const auto* added = waiting.accepted<AddInstruction>();
    if (added != nullptr && added->source) trials.insert(*added->source);
  }
  return trials;
}

CleanPlan plan_clean(RunView& view, const CleanRule& rule) {
  const RunState& run = view.state();
  CleanPlan plan{.called_on = trials_called_on(view.location())};
  if (std::ranges::all_of(run.trials(), [](const Trial& it) { return it.next_checkpoint == 0; }))
    return plan;
  const Objective objective = objective_for(view, rule);
  const std::set<CheckpointId> kept = kept_by_rule(view, rule, objective);
  const SparedCheckpoints spared = spared_checkpoints(view, objective, plan.called_on);
  for (const Trial& trial : run.trials()) {
    for (std::uint32_t index = 0; index < trial.next_checkpoint; ++index) {
      const std::string path =
          format("{}/{}", trial.path_in(view.location().folder), checkpoint_name(index));
      const auto reason = spared.find({trial.id, index});
      if (std::ranges::count(trial.superseded_checkpoints, index) > 0) {
        // The journal has no way to say that one of these is gone.
        ++plan.spared[SpareReason::superseded];
      } else if (!trial.keeps(index)) {
        if (path_exists(path))
          plan.removals.push_back({{trial.id, index}, path, tree_size(path), true});
      } else if (kept.contains({trial.id, index})) {
        ++plan.kept;
      } else if (reason != spared.end() || run.is_pinned(trial.id, index)) {
        ++plan.spared[reason != spared.end() ? reason->second : SpareReason::cloned];
      } else {
        plan.removals.push_back({{trial.id, index}, path, tree_size(path)});
      }
    }
  }
  return plan;
}

}  // namespace stretto
