#include "schedule/asha.h"

#include <cmath>
#include <ranges>
#include <utility>

#include "core/error.h"
#include "core/random.h"

namespace stretto {
namespace {

constexpr std::size_t kMaxRungs = 64;
constexpr Decision kStop{Verdict::stop, StopReason::scheduler};

}  // namespace

Asha::Asha(const Spec& spec, Objective objective, std::uint64_t seed)
    : objective_(std::move(objective)),
      seed_(seed),
      time_attr_(spec.string("time_attr", "training_iteration")),
      max_t_(spec.number("max_t", 100)),
      stop_last_trials_(spec.flag("stop_last_trials", true)),
      promote_(spec.flag("promote", false)) {
  const double grace_period = spec.number("grace_period", 1);
  const double factor = spec.number("reduction_factor", 4);
  const double brackets = spec.number("brackets", 1);
  require(grace_period > 0, "ASHA's grace_period must be above 0, not {:g}.", grace_period);
  require(max_t_ >= grace_period, "ASHA's max_t ({:g}) must be at least its grace_period ({:g}).",
          max_t_, grace_period);
  require(factor > 1, "ASHA's reduction_factor must be above 1, not {:g}.", factor);
  require(brackets >= 1, "ASHA needs at least 1 bracket, not {:g}.", brackets);
  require(
      objective_.complete(),
      R"(ASHA must know what to rank by. Set both in TuneConfig, as in metric="loss", mode="min".)");

  Bracket rungs;
  const auto level = [&] { return grace_period * std::pow(factor, rungs.size()); };
  while (level() <= max_t_) {
    require(rungs.size() < kMaxRungs,
            "ASHA would have more than {} rungs. Raise reduction_factor or lower max_t.",
            kMaxRungs);
    rungs.emplace_back(level(), factor);
  }
  // Each further bracket skips one more of the early rungs.
  for (auto first = rungs.begin();
       first != rungs.end() && static_cast<double>(brackets_.size()) < brackets; ++first) {
    brackets_.emplace_back(first, rungs.end());
  }
}

std::size_t Asha::draw_bracket(std::size_t trial_index) const {
  // A bracket is e times as likely as the next, which has one rung less.
  Random random = random_for(seed_, SeedUse::bracket, trial_index);
  return static_cast<std::size_t>(-std::log(1 - random.uniform())) % brackets_.size();
}

Asha::Entrant& Asha::entrant(TrialId trial) {
  while (entrants_.size() <= index_of(trial)) {
    entrants_.push_back({.bracket = draw_bracket(entrants_.size())});
  }
  return entrants_[index_of(trial)];
}

bool Asha::exhausted(const Row& row) const {
  const auto time = row.number(time_attr_);
  return stop_last_trials_ && time && *time >= max_t_;
}

Decision Asha::on_result(TrialId trial, const Row& row) {
  const auto time = row.number(time_attr_);
  if (!time) return {};
  if (exhausted(row)) return {Verdict::stop, StopReason::max_t};
  const auto score = row.number(objective_.metric);
  if (!score) return {};

  Entrant& state = entrant(trial);
  Bracket& bracket = brackets_[state.bracket];
  for (std::size_t index = bracket.size(); index-- > 0;) {
    const std::uint64_t bit = std::uint64_t{1} << index;
    if (*time < bracket[index].time() || (state.scored & bit) != 0) continue;
    if (std::isnan(*score)) return kStop;
    state.scored |= bit;
    state.latest_rung = index;
    state.latest_merit = objective_.merit(*score);
    return judge(bracket[index], {state.latest_merit, trial}, row.can_pause);
  }
  return {};
}

Decision Asha::judge(Rung& rung, Standing standing, bool can_pause) {
  const auto cutoff = rung.cutoff();
  rung.record(standing);
  if (promote_ && can_pause) {
    return rung.earns_promotion(standing) ? Decision{} : Decision{Verdict::pause};
  }
  return cutoff && standing.merit < *cutoff ? kStop : Decision{};
}

void Asha::on_paused(TrialId trial) {
  Entrant& state = entrant(trial);
  state.paused = true;
  brackets_[state.bracket][state.latest_rung].paused().insert({state.latest_merit, trial});
}

void Asha::on_unpaused(TrialId trial) {
  Entrant& state = entrant(trial);
  if (!std::exchange(state.paused, false)) return;
  brackets_[state.bracket][state.latest_rung].paused().erase({state.latest_merit, trial});
}

std::optional<TrialId> Asha::next_to_resume(bool last_call) const {
  const Rung* chosen = nullptr;
  for (const Rung& rung : std::views::join(brackets_)) {
    if (rung.paused().empty() || (chosen != nullptr && chosen->time() >= rung.time())) continue;
    // Too few trials may have come for any to earn the last promotions; the leader gets them.
    const bool leads = last_call && !any_completed_;
    if (leads || rung.earns_promotion(*rung.paused().rbegin())) chosen = &rung;
  }
  if (chosen == nullptr) return std::nullopt;
  return chosen->paused().rbegin()->trial;
}

std::optional<FirstRung> Asha::first_rung() const {
  return FirstRung{time_attr_, brackets_.front().front().time()};
}

}  // namespace stretto
