#include "schedule/listed_rungs.h"

#include <algorithm>

namespace stretto {

ListedRungs::ListedRungs(const Spec& spec, Objective objective)
    : gauge_("early_terminate", spec, "training_iteration", std::move(objective)),
      share_kept_(1 / spec.number("reduction_factor", 3)),
      strict_(spec.flag("strict", true)) {
  const List* times = spec.option("rungs")->sequence();
  require(times != nullptr && !times->empty(), "The rungs must be a list of numbers.");
  require(share_kept_ > 0 && share_kept_ < 1, "The reduction_factor must be above 1.");
  for (const Value& time : *times) levels_.push_back({time.number().value_or(0)});
}

Decision ListedRungs::on_result(TrialId trial, const Row& row) {
  const auto reading = gauge_.read(row);
  if (!reading) return {};
  Entrant& entrant = entrants_[index_of(trial)];
  entrant.best_merit = std::max(entrant.best_merit, reading->merit);
  std::size_t& reached = entrant.levels_reached;
  for (; reached < levels_.size() && reading->time >= levels_[reached].time; ++reached) {
    if (reading->diverged) return kStopEarly;
    SplitRanking<double>& merits = levels_[reached].merits;
    const auto count = static_cast<double>(merits.size() + 1);
    merits.add(reading->merit, static_cast<std::size_t>(share_kept_ * count) + 1);
    entrant.merit_at_level = reading->merit;
  }
  if (reached == 0) return {};
  const double merit = strict_ ? entrant.merit_at_level : entrant.best_merit;
  return levels_[reached - 1].merits.is_leader(merit) ? Decision{} : kStopEarly;
}

void ListedRungs::on_phase(TrialId trial, Phase /*phase*/) {
  if (index_of(trial) == entrants_.size()) entrants_.emplace_back();
}

std::optional<FirstRung> ListedRungs::first_rung() const {
  return FirstRung{gauge_.time_attr(), levels_.front().time, "min_iter"};
}

}  // namespace stretto
