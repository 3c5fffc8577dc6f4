#include "state/ranking.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "core/text.h"
#include "state/winner.h"

namespace stretto {
namespace {

struct Ranked {
  const Trial* trial = nullptr;
  // That of its config among those that were run again.
  std::size_t place = SIZE_MAX;
  std::size_t tier = 0;
  double config_score = 0;
  double score = 0;

  auto order() const { return std::tuple(place, tier, -config_score, -score, trial->id); }
};

struct Mean {
  double sum = 0;
  double count = 0;
};

// A clone has another's history, whatever its config.
bool is_repeat(const Trial& trial) { return trial.repeat_of && !trial.source; }

}  // namespace

std::size_t tier_of(const Trial& trial) {
  if (trial.outcome() == Outcome::failed) return 2;
  return trial.outcome() == Outcome::pruned ? 1 : 0;
}

std::vector<std::pair<Outcome, std::size_t>> count_outcomes(const RunState& run) {
  using enum Outcome;
  std::vector<std::pair<Outcome, std::size_t>> counts = {
      {unfinished, 0}, {completed, 0}, {pruned, 0}, {interrupted, 0}, {failed, 0}};
  for (const Trial& trial : run.trials())
    ++counts[static_cast<std::size_t>(outcome_in(run, trial))].second;
  return counts;
}

Outcome outcome_in(const RunState& run, const Trial& trial) {
  return run.ended() && !trial.is_final() ? Outcome::interrupted : trial.outcome();
}

std::vector<const Trial*> best_trials(const RunState& run, const Objective& objective,
                                      const ValueOf& value_of, std::size_t most) {
  std::vector<Ranked> all;
  std::unordered_map<TrialId, Mean> means;
  const auto finalists =
      objective == run.objective() ? ranked_finalists(run) : std::vector<Finalist>();
  for (const Trial& trial : run.trials()) {
    const auto value = value_of(trial);
    if (!value) continue;
    const double score = objective.score(*value);
    const auto own = std::ranges::find(finalists, trial.completed() ? trial.rerun_of : std::nullopt,
                                       &Finalist::first);
    all.push_back(
        {&trial, static_cast<std::size_t>(own - finalists.begin()), tier_of(trial), score, score});
    if (trial.repeat_of && is_repeat(trial) && trial.completed() && std::isfinite(score)) {
      Mean& mean = means[*trial.repeat_of];
      mean.sum += score;
      ++mean.count;
    }
  }
  for (Ranked& ranked : all) {
    const Trial& trial = *ranked.trial;
    const auto mean =
        is_repeat(trial) ? means.find(trial.repeat_of.value_or(trial.id)) : means.end();
    if (mean != means.end()) ranked.config_score = mean->second.sum / mean->second.count;
  }
  const auto end = all.begin() + static_cast<std::ptrdiff_t>(std::min(most, all.size()));
  const auto is_before = [](const Ranked& a, const Ranked& b) { return a.order() < b.order(); };
  std::nth_element(all.begin(), end, all.end(), is_before);
  std::sort(all.begin(), end, is_before);
  std::vector<const Trial*> best;
  std::transform(all.begin(), end, std::back_inserter(best), std::mem_fn(&Ranked::trial));
  return best;
}

std::vector<const Trial*> leaders(const RunState& run, std::size_t most) {
  if (!run.objective().complete()) return {};
  const auto latest = [](const Trial& trial) {
    const bool counts = std::isfinite(trial.value.value_or(NAN)) && trial.meets_constraints();
    return counts ? trial.value : std::nullopt;
  };
  return best_trials(run, run.objective(), latest, most);
}

const Trial* trial_with_best_report(const RunState& run) {
  const auto own_best = [](const Trial& trial) {
    return trial.has_best() ? std::optional(trial.best.value) : std::nullopt;
  };
  const auto best = best_trials(run, run.objective(), own_best, 1);
  return best.empty() ? nullptr : best[0];
}

std::string unmet_constraints(const RunState& run) {
  const std::vector<Constraint>& constraints = run.settings().constraints;
  if (constraints.empty()) return "";
  const Trial* closest = nullptr;
  double least = NAN;
  for (const Trial& trial : run.trials()) {
    if (!trial.last) continue;
    if (trial.meets_constraints()) return "";
    if (!std::isnan(least) && !(trial.last->violation < least)) continue;
    closest = &trial;
    least = trial.last->violation;
  }
  if (closest == nullptr) return "";
  std::vector<std::string> wanted;
  std::vector<std::string> found;
  for (const Constraint& constraint : constraints) {
    const auto value = closest->constrained.at(wanted.size());
    wanted.push_back(describe(constraint));
    found.push_back(value ? format("{}={:.4g}", constraint.metric, *value)
                          : "no reported " + constraint.metric);
  }
  return format("No trial meets {}, so there is no best result. The closest is {}, with {}.",
                join(wanted, " and "), run.id_of(closest->id), join(found, " and "));
}

}  // namespace stretto
