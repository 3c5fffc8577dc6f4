#include "schedule/bracket.h"

#include <algorithm>
#include <cmath>

namespace stretto {

Bracket::Bracket(TrialId first, const std::vector<double>& rung_times, double factor)
    : first_(first), factor_(factor) {
  for (const double time : rung_times) levels_.push_back({Rung(time, factor)});
}

void Bracket::resize(std::uint64_t size) {
  size = size_ = std::max<std::uint64_t>(size, trials_.size());
  for (Level& level : levels_) {
    level.quota = size = static_cast<std::uint64_t>(std::ceil(static_cast<double>(size) / factor_));
  }
}

// Keeps the levels' counts in step with a change to an entrant.
template <typename Change>
void Bracket::update(TrialId trial, Change change) {
  TrialState& state = trials_[position(trial)];
  const auto is_counted_as = [&](Fate fate) {
    return state.present && state.level < levels_.size() && state.fate == fate;
  };
  if (is_counted_as(Fate::goes_on)) --levels_[state.level].coming;
  if (is_counted_as(Fate::undecided)) levels_[state.level].waiting.erase({state.score, trial});
  change(state);
  if (is_counted_as(Fate::goes_on)) ++levels_[state.level].coming;
  if (is_counted_as(Fate::undecided)) levels_[state.level].waiting.insert({state.score, trial});
}

void Bracket::add_trial() {
  trials_.emplace_back();
  if (!levels_.empty()) ++levels_.front().coming;
  if (trials_.size() > size_) resize(trials_.size());
}

void Bracket::set_present(TrialId trial, bool present) {
  update(trial, [&](TrialState& state) { state.present = present; });
}

bool Bracket::is_due(TrialId trial, double time) const {
  const TrialState& state = trials_[position(trial)];
  return state.level < levels_.size() && time >= levels_[state.level].rung.time();
}

void Bracket::arrive(Standing standing, bool can_wait) {
  update(standing.trial, [&](TrialState& state) {
    Rung& rung = levels_[state.level].rung;
    const bool behind = rung.is_behind(standing.score);
    if (state.fate == Fate::goes_on) rung.record(standing);
    state.score = standing.score;
    if (can_wait || behind) {
      state.fate = can_wait ? Fate::undecided : Fate::out;
    } else {
      state.fate = Fate::goes_on;
      ++state.level;
    }
  });
}

void Bracket::promote(TrialId trial) {
  update(trial, [&](TrialState& state) {
    ++levels_[state.level++].promoted;
    state.fate = Fate::goes_on;
  });
}

void Bracket::eliminate(TrialId trial) {
  update(trial, [](TrialState& state) { state.fate = Fate::out; });
}

std::vector<TrialId> Bracket::decide() {
  std::vector<TrialId> decided;
  // The most that may yet be sent to the level.
  std::uint64_t may_be_sent = size_ - trials_.size();
  for (Level& level : levels_) {
    const std::uint64_t may_arrive = level.coming + may_be_sent;
    std::uint64_t places = level.quota - std::min(level.promoted, level.quota);
    for (; !level.waiting.empty() && places > may_arrive; --places) {
      promote(decided.emplace_back(level.waiting.rbegin()->trial));
    }
    while (level.waiting.size() > places) {
      eliminate(decided.emplace_back(level.waiting.begin()->trial));
    }
    may_be_sent = std::min(places, level.waiting.size() + may_arrive);
  }
  return decided;
}

std::pair<std::size_t, Standing> Bracket::record_of(TrialId trial) const {
  const TrialState& state = trials_[position(trial)];
  return {state.level, {state.score, trial}};
}

}  // namespace stretto
