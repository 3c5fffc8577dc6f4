#include "engine/retention.h"

#include <algorithm>
#include <utility>

namespace stretto {

void Retention::observe(const Entry& entry) {
  const CheckpointPolicy& policy = run_.settings().checkpoints;
  if (!policy.keep_per_trial && !policy.keep_per_run) return;
  std::visit(
      [&]<typename Body>(const Body& fact) {
        if constexpr (std::is_same_v<Body, RunStarted>) {
          champions_ = {};
          for (const Trial& trial : run_.trials()) touch(trial.id);
        } else if constexpr (std::is_same_v<Body, Reported>) {
          if (fact.report.checkpoint || fact.report.steps_since_restore == 1) touch(fact.trial);
        } else if constexpr (requires { fact.trial; }) {
          touch(fact.trial);
        }
      },
      entry.fact);
}

// A clone that has moved on may have been all that kept its source's checkpoint.
void Retention::touch(TrialId id) {
  touched_.insert(id);
  const auto& source = run_.trial(id).source;
  if (!source) return;
  touched_.insert(*source);
  touched_.insert(std::exchange(sources_.try_emplace(id, *source).first->second, *source));
}

void Retention::challenge(const Trial& trial) {
  for (auto& champion : champions_) {
    if (champion == trial.id && !trial.is_final()) champion.reset();
  }
  if (!trial.is_final() || trial.best.sequence == 0) return;
  const Objective& objective = run_.objective();
  const auto standing = [&](const Trial& it) {
    return std::pair(-objective.score(it.best.value), it.id);
  };
  auto& champion = champions_.at(tier_of(trial));
  if (champion && standing(run_.trial(*champion)) <= standing(trial)) return;
  for (const auto& former : champions_) {
    if (former) touched_.insert(*former);
  }
  champion = trial.id;
}

bool Retention::may_be_runs_best(const Trial& trial, std::uint32_t index) const {
  const Objective& objective = run_.objective();
  const KeptCheckpoint* own_best = trial.best_checkpoint(objective);
  if (own_best == nullptr || own_best->index != index) return false;
  // A trial's limit spares its newest, which will do if it is as good.
  const bool has_run_limit = run_.settings().checkpoints.keep_per_run.has_value();
  if (!has_run_limit && trial.checkpoints.back().objective_value == own_best->objective_value)
    return false;
  // Repeats rank by their mean, so a config's best is known only when the run has ended.
  if (trial.rerun_of || (trial.repeat_of && tier_of(trial) == 0 && !has_run_limit)) return true;
  if (!trial.is_final()) {
    const auto& champion = champions_[0];
    return !champion ||
           objective.score(trial.best.value) >= objective.score(run_.trial(*champion).best.value);
  }
  // One of a lower tier outranks it for good.
  const auto* const first =
      std::ranges::find_if(champions_, [](const auto& it) { return it.has_value(); });
  return first != champions_.end() && *first == trial.id;
}

bool Retention::is_needed(const Trial& trial, std::uint32_t index) const {
  return run_.is_pinned(trial.id, index) || may_be_runs_best(trial, index);
}

bool Retention::can_rank(const Objective& objective) {
  const bool can = objective.metric.empty() || run_.has_ranked_checkpoint();
  lacks_metric_ = lacks_metric_ || !can;
  return can;
}

void Retention::add_beyond_trial_limit(const Trial& trial,
                                       std::vector<CheckpointRemoved>& surplus) {
  const auto& limit = run_.settings().checkpoints.keep_per_trial;
  const Objective& rank_by = run_.score_attribute();
  if (!limit || std::ssize(trial.checkpoints) <= *limit || !can_rank(rank_by)) return;
  std::vector<KeptCheckpoint> ranked(trial.checkpoints.rbegin(), trial.checkpoints.rend());
  if (!rank_by.metric.empty()) {
    std::ranges::stable_sort(ranked, std::greater{},
                             [&](const KeptCheckpoint& kept) { return rank_by.score(kept.value); });
  }
  for (auto kept = ranked.begin() + *limit; kept != ranked.end(); ++kept) {
    if (kept->index != trial.checkpoints.back().index && !is_needed(trial, kept->index))
      surplus.push_back({trial.id, kept->index});
  }
}

void Retention::rank_in_run(const Trial& trial) {
  std::vector<Rank>& ranks = ranks_of_[trial.id];
  for (const Rank& rank : std::exchange(ranks, {})) {
    all_.erase(rank);
    removable_.erase(rank);
  }
  const Objective& objective = run_.checkpoint_objective();
  for (const KeptCheckpoint& kept : trial.checkpoints) {
    ranks.push_back({-objective.score(kept.value), trial.id, -std::int64_t{kept.index}});
    all_.insert(ranks.back());
    if (trial.is_final() ||
        (&kept != &trial.checkpoints.back() && !may_be_runs_best(trial, kept.index)))
      removable_.insert(ranks.back());
  }
  if (ranks.empty()) ranks_of_.erase(trial.id);
}

std::vector<CheckpointRemoved> Retention::beyond_run_limit() {
  const auto& limit = run_.settings().checkpoints.keep_per_run;
  if (!limit || std::ssize(all_) <= *limit || !can_rank(run_.checkpoint_objective())) return {};
  std::vector<CheckpointRemoved> surplus;
  for (auto rank = removable_.lower_bound(*std::next(all_.begin(), *limit));
       rank != removable_.end(); ++rank) {
    if (!is_needed(run_.trial(rank->trial), rank->index()))
      surplus.push_back({rank->trial, rank->index()});
  }
  return surplus;
}

std::vector<CheckpointRemoved> Retention::take_surplus() {
  if (touched_.empty()) return {};
  // Checkpoints that were spared for want of the metric can now be ranked.
  if (lacks_metric_ && run_.has_ranked_checkpoint()) {
    lacks_metric_ = false;
    for (const Trial& trial : run_.trials()) touched_.insert(trial.id);
  }
  for (const TrialId id : touched_) challenge(run_.trial(id));
  std::vector<CheckpointRemoved> surplus;
  for (const TrialId id : std::exchange(touched_, {})) {
    add_beyond_trial_limit(run_.trial(id), surplus);
    if (run_.settings().checkpoints.keep_per_run) rank_in_run(run_.trial(id));
  }
  return surplus.empty() ? beyond_run_limit() : surplus;
}

}  // namespace stretto
