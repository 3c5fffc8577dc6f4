#include "report/selection.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/random.h"
#include "state/ranking.h"
#include "view/front.h"

namespace stretto {
namespace {

// Each kind of trial first gets a few places, and only then many.
constexpr std::size_t kFewOfAKind = 20;
constexpr std::size_t kManyOfAKind = 1000;

std::vector<const Trial*> one_failure_of_each_cause(const RunState& run) {
  std::vector<const Trial*> failed;
  std::set<std::string> causes;
  for (const Trial& trial : run.trials()) {
    if (trial.status == TrialStatus::failed && causes.insert(trial.failure->signature()).second)
      failed.push_back(&trial);
  }
  return failed;
}

// The objective may be the searcher's alone, and then the run has no leaders by it.
std::vector<const Trial*> best_by_last_report(const RunState& run, const Objective& objective) {
  const auto last_value = [&](const Trial& trial) {
    const auto value = trial.last ? trial.last->number(objective.metric) : std::nullopt;
    return std::isfinite(value.value_or(NAN)) ? value : std::nullopt;
  };
  return best_trials(run, objective, last_value, kManyOfAKind);
}

}  // namespace

std::vector<const Trial*> trials_by_interest(const RunState& run, std::size_t most) {
  std::vector<const Trial*> chosen;
  std::vector<bool> is_chosen(run.trials().size());
  const auto add = [&](const Trial* trial) {
    if (trial == nullptr || chosen.size() == most || is_chosen[index_of(trial->id)]) return;
    is_chosen[index_of(trial->id)] = true;
    chosen.push_back(trial);
  };
  std::vector<std::vector<const Trial*>> kinds = {leaders(run, kManyOfAKind),
                                                  one_failure_of_each_cause(run)};
  for (const Objective& objective : objectives_of(run))
    kinds.push_back(best_by_last_report(run, objective));
  kinds.emplace_back();
  for (const TrialId id : run.running()) kinds.back().push_back(&run.trial(id));

  add(trial_with_best_report(run));
  const std::vector<const Trial*> front = front_of(run);
  for (const std::size_t count : {kFewOfAKind, kManyOfAKind}) {
    for (const Trial* trial : evenly_spread(front, count)) add(trial);
    for (std::size_t place = 0; place < count; ++place) {
      for (const auto& kind : kinds) add(place < kind.size() ? kind[place] : nullptr);
    }
  }
  std::vector<const Trial*> all;
  all.reserve(run.trials().size());
  for (const Trial& trial : run.trials()) all.push_back(&trial);
  Random random(0);
  for (std::size_t at = 0; at < all.size() && chosen.size() < most; ++at) {
    std::swap(all[at], all[at + random.below(all.size() - at)]);
    add(all[at]);
  }
  return chosen;
}

}  // namespace stretto
