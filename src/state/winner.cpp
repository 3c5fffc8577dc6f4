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

// This is Welch's interval, since configs differ in how noisy they are.
Estimate gain_over(const Objective& objective, const Finalist& winner, const Finalist& start,
                   std::size_t rivals) {
  const double own = variance_of_mean(winner);
  const double other = variance_of_mean(start);
  const double freedom =
      (own + other) * (own + other) /
      ((own * own / (count_in(winner) - 1)) + (other * other / (count_in(start) - 1)));
  return estimate(objective.score(winner.mean()) - objective.score(start.mean()), own + other,
                  freedom, rivals);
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
    if (rerun.completed() && std::isfinite(value)) finalist.values.push_back(value);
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
  Winner winner{
      *best, estimate(best->mean(), variance_of_mean(*best), count_in(*best) - 1, ranked.size())};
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
