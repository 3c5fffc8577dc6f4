#include "engine/retention.h"

#include <algorithm>
#include <utility>

namespace stretto {
namespace {

struct Candidate {
  double merit = 0;
  CheckpointRemoved checkpoint;
  bool needed = false;
};

// Of candidates with equal merit, the earlier in the list stays.
std::vector<CheckpointRemoved> beyond(std::int64_t limit, std::vector<Candidate> candidates) {
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::merit);
  std::vector<CheckpointRemoved> surplus;
  for (auto rank = static_cast<std::size_t>(limit); rank < candidates.size(); ++rank) {
    if (!candidates[rank].needed) surplus.push_back(candidates[rank].checkpoint);
  }
  return surplus;
}

void add_newest_first(const Experiment& experiment, const Trial& trial, const Objective& objective,
                      bool newest_is_needed, std::vector<Candidate>& candidates) {
  for (auto kept = trial.checkpoints.rbegin(); kept != trial.checkpoints.rend(); ++kept) {
    candidates.push_back({objective.metric.empty() ? 0 : objective.merit(kept->score),
                          {trial.id, kept->index},
                          (newest_is_needed && kept == trial.checkpoints.rbegin()) ||
                              experiment.is_pinned(trial.id, kept->index)});
  }
}

}  // namespace

std::vector<CheckpointRemoved> Retention::beyond_trial_limit(const Experiment& experiment,
                                                             const Trial& trial) {
  const CheckpointPolicy& policy = experiment.settings().checkpoints;
  if (!policy.keep_per_trial) return {};
  std::vector<Candidate> candidates;
  add_newest_first(experiment, trial, policy.rank_by, true, candidates);
  return beyond(*policy.keep_per_trial, std::move(candidates));
}

std::vector<CheckpointRemoved> Retention::beyond_run_limit(const Experiment& experiment) {
  const auto& limit = experiment.settings().checkpoints.keep_per_run;
  if (!limit) return {};
  std::vector<Candidate> candidates;
  for (const TrialId id : holders_) {
    const Trial& trial = experiment.trial(id);
    if (trial.checkpoints.empty()) holders_.erase(id);
    add_newest_first(experiment, trial, experiment.checkpoint_objective(), !trial.is_final(),
                     candidates);
  }
  return beyond(*limit, std::move(candidates));
}

}  // namespace stretto
