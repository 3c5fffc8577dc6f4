#include "schedule/bracket.h"

#include <algorithm>
#include <cmath>

namespace stretto {

Bracket::Bracket(TrialId first, const std::vector<double>& rung_times, double factor)
    : first_(first), factor_(factor) {
  for (const double time : rung_times) levels_.push_back({Rung(time, factor)});
}

void Bracket::resize(std::uint64_t size) {
  size = size_ = std::max<std::uint64_t>(size, entrants_.size());
  for (Level& level : levels_) {
    level.quota = size = static_cast<std::uint64_t>(std::ceil(static_cast<double>(size) / factor_));
  }
}

// Keeps the levels' counts in step with a change to an entrant.
template <typename Change>
void Bracket::update(TrialId trial, Change change) {
  Entrant& entrant = entrants_[position(trial)];
  const auto is_counted_as = [&](Fate fate) {
    return entrant.present && entrant.level < levels_.size() && entrant.fate == fate;
  };
  if (is_counted_as(Fate::goes_on)) --levels_[entrant.level].coming;
  if (is_counted_as(Fate::undecided)) levels_[entrant.level].waiting.erase({entrant.merit, trial});
  change(entrant);
  if (is_counted_as(Fate::goes_on)) ++levels_[entrant.level].coming;
  if (is_counted_as(Fate::undecided)) levels_[entrant.level].waiting.insert({entrant.merit, trial});
}

void Bracket::add_trial() {
  entrants_.emplace_back();
  if (!levels_.empty()) ++levels_.front().coming;
  if (entrants_.size() > size_) resize(entrants_.size());
}

void Bracket::set_present(TrialId trial, bool present) {
  update(trial, [&](Entrant& entrant) { entrant.present = present; });
}

bool Bracket::is_due(TrialId trial, double time) const {
  const Entrant& entrant = entrants_[position(trial)];
  return entrant.level < levels_.size() && time >= levels_[entrant.level].rung.time();
}

void Bracket::arrive(Standing standing, bool can_wait) {
  update(standing.trial, [&](Entrant& entrant) {
    Rung& rung = levels_[entrant.level].rung;
    const bool behind = rung.is_behind(standing.merit);
    if (entrant.fate == Fate::goes_on) rung.record(standing);
    entrant.merit = standing.merit;
    if (can_wait || behind) {
      entrant.fate = can_wait ? Fate::undecided : Fate::out;
    } else {
      entrant.fate = Fate::goes_on;
      ++entrant.level;
    }
  });
}

void Bracket::promote(TrialId trial) {
  update(trial, [&](Entrant& entrant) {
    ++levels_[entrant.level++].promoted;
    entrant.fate = Fate::goes_on;
  });
}

void Bracket::eliminate(TrialId trial) {
  update(trial, [](Entrant& entrant) { entrant.fate = Fate::out; });
}

std::vector<TrialId> Bracket::settle() {
  std::vector<TrialId> decided;
  // The most that may yet be sent to the level.
  std::uint64_t may_be_sent = size_ - entrants_.size();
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
  const Entrant& entrant = entrants_[position(trial)];
  return {entrant.level, {entrant.merit, trial}};
}

}  // namespace stretto
