#include "state/winner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/text.h"
#include "space/gaussian.h"

namespace stretto {
namespace {

constexpr double kChanceOutside = 0.05;

double count_in(const Finalist& finalist) { return static_cast<double>(finalist.values.size()); }

double variance_of_mean(const Finalist& finalist) {
  const double mean = finalist.mean();
  double squares = 0;
  for (const double value : finalist.values) squares += (value - mean) * (value - mean);
  return squares / (count_in(finalist) - 1) / count_in(finalist);
}

// The winner was chosen by these same values. So the interval is wide enough to hold for all of
// the `rivals` at once (Bonferroni).
Estimate estimate(double mean, double variance, double freedom, std::size_t rivals) {
  if (variance == 0) return {mean, mean, mean};
  const double tail = kChanceOutside / 2 / static_cast<double>(rivals);
  const double reach = student_quantile(1 - tail, freedom) * std::sqrt(variance);
  return {mean, mean - reach, mean + reach};
}

Estimate mean_of(const Finalist& finalist, std::size_t rivals) {
  return estimate(finalist.mean(), variance_of_mean(finalist), count_in(finalist) - 1, rivals);
}

// Reruns with the same seed share their luck, such as an easy split, which a difference cancels.
std::optional<Estimate> gain_over(const Objective& objective, const Finalist& winner,
                                  const Finalist& start, std::size_t rivals) {
  Finalist gains;
  for (std::size_t at = 0; at < winner.values.size(); ++at) {
    const auto same = std::ranges::find(start.rounds, winner.rounds[at]);
    if (same == start.rounds.end()) continue;
    const double other = start.values[static_cast<std::size_t>(same - start.rounds.begin())];
    gains.values.push_back(objective.score(winner.values[at]) - objective.score(other));
  }
  return gains.values.size() < 2 ? std::nullopt : std::optional(mean_of(gains, rivals));
}

std::string text_of(const Estimate& it) {
  return format("{:.4g} (95% interval: {:.4g} to {:.4g})", it.mean, it.low, it.high);
}

}  // namespace

double Finalist::mean() const {
  return std::accumulate(values.begin(), values.end(), 0.0) / count_in(*this);
}

std::vector<Finalist> ranked_finalists(const RunState& run) {
  std::map<TrialId, Finalist> by_first;
  for (const TrialId id : run.reruns()) {
    const Trial& rerun = run.trial(id);
    const TrialId first = rerun.rerun_of.value_or(id);
    Finalist& finalist = by_first.try_emplace(first, Finalist{first}).first->second;
    const double value = rerun.value.value_or(NAN);
    if (rerun.completed() && std::isfinite(value)) {
      finalist.values.push_back(value);
      finalist.rounds.push_back(rerun.rerun_round);
    }
    if (rerun.status == TrialStatus::failed ||
        (rerun.completed() && (!std::isfinite(value) || !rerun.meets_constraints())))
      finalist.is_unreliable = true;
  }
  std::vector<Finalist> ranked;
  for (auto& [first, finalist] : by_first) {
    if (finalist.values.size() >= 2) ranked.push_back(std::move(finalist));
  }
  std::ranges::stable_sort(ranked, {}, [&](const Finalist& it) {
    return std::pair(it.is_unreliable, -run.objective().score(it.mean()));
  });
  return ranked;
}

std::optional<TrialId> starting_trial(const RunState& run) {
  const auto first = std::ranges::find(run.trials(), false, &Trial::is_added);
  if (!run.settings().has_starting_config() || first == run.trials().end()) return std::nullopt;
  return first->id;
}

std::optional<Winner> winner_of(const RunState& run) {
  const std::vector<Finalist> ranked = ranked_finalists(run);
  const auto has_result = [&](const Finalist& it) {
    return run.trial(it.first).meets_constraints();
  };
  const auto best = std::ranges::find_if(ranked, has_result);
  if (best == ranked.end()) return std::nullopt;
  Winner winner{*best, mean_of(*best, ranked.size())};
  const auto start = std::ranges::find(ranked, starting_trial(run), &Finalist::first);
  winner.is_starting_config = start == best;
  if (start != ranked.end() && start != best)
    winner.gain = gain_over(run.objective(), *best, *start, ranked.size() - 1);
  return winner;
}

std::string winner_text(const RunState& run) {
  if (!run.settings().rerun_best) return "";
  const auto winner = winner_of(run);
  if (!winner) return "No config has completed two reruns, so the best value may be luck.";
  const Finalist& finalist = winner->finalist;
  const Trial& first = run.trial(finalist.first);
  std::string said =
      format("Winner: the config of {}. Over {} its mean {} is {}, where the search saw {:.4g}.",
             run.id_of(first.id), count_of(count_in(finalist), "rerun"), run.objective().metric,
             text_of(winner->value), first.value.value_or(NAN));
  if (winner->value.low == winner->value.high)
    said += " All reruns gave the same value: if the trial fixes its own seed, they show nothing.";
  if (finalist.is_unreliable) said += " Some of its reruns failed or missed a constraint.";
  if (winner->is_starting_config) said += " That is your starting config: nothing beat it.";
  if (const auto& gain = winner->gain) {
    append(said, " It {} your starting config: the gain is {}.",
           winner->beats_starting_config() ? "beats" : "is not shown to beat", text_of(*gain));
  }
  return said;
}

}  // namespace stretto
