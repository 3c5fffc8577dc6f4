#include "view/front.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.h"
#include "search/feed.h"
#include "search/pareto.h"
#include "state/ranking.h"

namespace stretto {
namespace {

// With two objectives one pass is enough, however many trials lie on the front.
std::vector<std::size_t> front_of_pairs(const std::vector<Losses>& losses) {
  std::vector<std::size_t> order(losses.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::stable_sort(order, [&](auto a, auto b) { return losses[a] < losses[b]; });
  std::vector<std::size_t> front;
  for (const std::size_t index : order) {
    if (front.empty() || losses[index][1] < losses[front.back()][1] ||
        losses[index] == losses[front.back()])
      front.push_back(index);
  }
  return front;
}

}  // namespace

std::vector<Objective> objectives_of(const RunState& run) {
  return search_objectives(search_task(run.settings()));
}

std::vector<const Trial*> front_of(const RunState& run, const std::vector<Objective>& objectives) {
  std::vector<const Trial*> trials;
  std::vector<Losses> losses;
  std::size_t tier = kTiers;
  for (const Trial& trial : run.trials()) {
    if (!trial.last || trial.status == TrialStatus::failed || tier_of(trial) > tier ||
        !trial.meets_constraints())
      continue;
    Losses own;
    for (const Objective& objective : objectives)
      own.push_back(-objective.score(trial.last->number(objective.metric).value_or(NAN)));
    if (!std::ranges::all_of(own, [](double loss) { return std::isfinite(loss); })) continue;
    if (std::exchange(tier, tier_of(trial)) != tier_of(trial)) {
      trials.clear();
      losses.clear();
    }
    trials.push_back(&trial);
    losses.push_back(std::move(own));
  }
  std::vector<const Trial*> front;
  for (const std::size_t index :
       objectives.size() == 2 ? front_of_pairs(losses) : pareto_front(losses))
    front.push_back(trials[index]);
  return front;
}

std::vector<const Trial*> front_of(const RunState& run) {
  const std::vector<Objective> objectives = objectives_of(run);
  return objectives.size() > 1 ? front_of(run, objectives) : std::vector<const Trial*>();
}

std::string objectives_text(const std::vector<Objective>& objectives) {
  std::vector<std::string> parts;
  parts.reserve(objectives.size());
  for (const Objective& objective : objectives)
    parts.push_back(format("{} ({})", objective.metric, name_of(objective.mode)));
  return join(parts, ", ");
}

}  // namespace stretto
