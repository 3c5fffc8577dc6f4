#include "schedule/listed_rungs.h"

#include <algorithm>

namespace stretto {

ListedRungs::ListedRungs(const Spec& spec, Objective objective)
    : progress_("early_terminate", spec, "training_iteration", std::move(objective)),
      share_kept_(1 / spec.number("reduction_factor", 3)),
      strict_(spec.flag("strict", true)) {
  const List* times = spec.option("rungs")->sequence();
  require(times != nullptr && !times->empty(), "The rungs must be a list of numbers.");
  require(share_kept_ > 0 && share_kept_ < 1, "The reduction_factor must be above 1.");
  for (const Value& time : *times) levels_.push_back({time.number().value_or(0)});
}

Decision ListedRungs::on_report(TrialId trial, const Report& report) {
  const auto reading = progress_.read(report);
  if (!reading) return {};
  TrialState& state = trials_[index_of(trial)];
  state.best_score = std::max(state.best_score, reading->score);
  std::size_t& reached = state.levels_reached;
  for (; reached < levels_.size() && reading->time >= levels_[reached].time; ++reached) {
    if (reading->diverged) return kStopEarly;
    SplitRanking<double>& scores = levels_[reached].scores;
    const auto count = static_cast<double>(scores.size() + 1);
    scores.add(reading->score, static_cast<std::size_t>(share_kept_ * count) + 1);
    state.score_at_level = reading->score;
  }
  if (reached == 0) return {};
  const double score = strict_ ? state.score_at_level : state.best_score;
  return levels_[reached - 1].scores.is_leader(score) ? Decision{} : kStopEarly;
}

void ListedRungs::on_phase(TrialId trial, Phase /*phase*/) {
  if (index_of(trial) == trials_.size()) trials_.emplace_back();
}

std::optional<FirstRung> ListedRungs::first_rung() const {
  return FirstRung{progress_.time_attr(), levels_.front().time, "min_iter"};
}

}  // namespace stretto
