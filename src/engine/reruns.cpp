#include "engine/reruns.h"

#include <algorithm>
#include <cmath>

#include "state/winner.h"

namespace stretto {
namespace {

// A good config may take longer than the trials that the time is estimated from.
constexpr double kTimeMargin = 1.25;
constexpr double kMostOfBudget = 0.5;

// A clone's result is not that of its config alone.
bool may_be_finalist(const Trial& trial) {
  return trial.completed() && !trial.rerun_of && !trial.source && trial.meets_constraints() &&
         std::isfinite(trial.value.value_or(NAN));
}

std::vector<TrialId> finalists_of(const RunState& run) {
  std::vector<const Trial*> ranked;
  for (const Trial& trial : run.trials()) {
    if (may_be_finalist(trial)) ranked.push_back(&trial);
  }
  std::ranges::stable_sort(ranked, std::greater(), [&](const Trial* trial) {
    return run.objective().score(trial->value.value_or(NAN));
  });
  std::vector<TrialId> chosen;
  if (const auto start = starting_trial(run);
      start && run.trial(*start).status != TrialStatus::failed)
    chosen.push_back(*start);
  for (const Trial* trial : ranked) {
    if (chosen.size() == run.settings().finalist_count()) break;
    const auto has_same_config = [&](TrialId id) { return run.trial(id).config == trial->config; };
    if (std::ranges::none_of(chosen, has_same_config)) chosen.push_back(trial->id);
  }
  return chosen;
}

}  // namespace

bool must_end_search(const RunState& run, double now) {
  const Settings& settings = run.settings();
  if (!settings.rerun_best || !settings.time_budget_s || run.trials().empty()) return false;
  const double left = *settings.time_budget_s - run.elapsed(now);
  if (left > kMostOfBudget * *settings.time_budget_s || run.completed_count() == 0) return false;
  const double each = run.completed_seconds() / static_cast<double>(run.completed_count());
  // This is asked when a slot is free. A trial that took it would end before its slot could be
  // asked for again, hence one more round.
  const auto slots = static_cast<double>(run.running().size() + 1);
  const double rounds = std::ceil(static_cast<double>(settings.planned_reruns()) / slots) + 1;
  return left <= kTimeMargin * rounds * each;
}

std::optional<TrialId> next_to_rerun(const RunState& run) {
  const std::vector<TrialId> finalists = finalists_of(run);
  const Settings& settings = run.settings();
  const bool search_goes_on = std::ranges::any_of(
      run.running(), [&](TrialId id) { return !run.trial(id).rerun_of.has_value(); });
  // Free slots are not left idle meanwhile, but half of the reruns are kept for latecomers.
  if (search_goes_on && (finalists.size() < settings.finalist_count() ||
                         2 * run.reruns_left() <= settings.planned_reruns()))
    return std::nullopt;
  if (finalists.empty()) return std::nullopt;
  return std::ranges::min(finalists, {}, [&](TrialId first) {
    return std::ranges::count(run.reruns(), first,
                              [&](TrialId id) { return run.trial(id).rerun_of; });
  });
}

}  // namespace stretto
