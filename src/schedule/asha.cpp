#include "schedule/asha.h"

#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/random.h"

namespace stretto {

Asha::Asha(const Spec& spec, Objective objective, std::uint64_t seed)
    : progress_("ASHA", spec, "training_iteration", std::move(objective)),
      seed_(seed),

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

  Ladder rungs;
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

bool Asha::exhausted(const Report& report) const {
  return stop_last_trials_ && progress_.has_reached(report, max_t_);
}

Decision Asha::on_report(TrialId trial, const Report& report) {
  if (exhausted(report)) return {Verdict::stop, StopReason::max_t};
  const auto reading = progress_.read(report);
  if (!reading) return {};

  TrialState& state = trials_[index_of(trial)];
  Ladder& bracket = brackets_[state.bracket];
  if (const Rung& latest = bracket[state.latest_rung];
      state.owes_pause && reading->time >= latest.time()) {
    return judge(trial, latest.is_behind(state.latest_score), report.can_pause);
  }
  for (std::size_t index = bracket.size(); index-- > 0;) {
    const std::uint64_t bit = std::uint64_t{1} << index;
    if (reading->time < bracket[index].time() || (state.scored & bit) != 0) continue;
    if (reading->diverged) return kStopEarly;
    state.scored |= bit;
    state.latest_rung = index;
    state.latest_score = reading->score;
    const bool behind = bracket[index].is_behind(reading->score);
    bracket[index].record({reading->score, trial});
    return judge(trial, behind, report.can_pause);
  }
  return {};
}

Decision Asha::judge(TrialId trial, bool behind, bool can_pause) {
  TrialState& state = trials_[index_of(trial)];
  const Rung& rung = brackets_[state.bracket][state.latest_rung];
  state.owes_pause = promote_ && can_pause && !rung.earns_promotion({state.latest_score, trial});
  if (promote_ && can_pause) return state.owes_pause ? kPause : Decision{};
  Decision decision = behind ? kStopEarly : Decision{};
  decision.wanted_to_pause = promote_;
  return decision;
}

void Asha::on_phase(TrialId trial, Phase phase) {
  if (index_of(trial) == trials_.size()) trials_.push_back({draw_bracket(index_of(trial))});
  TrialState& state = trials_[index_of(trial)];
  PausedQueue& paused = brackets_[state.bracket][state.latest_rung].paused();
  if (phase == Phase::paused) {
    paused.add({state.latest_score, trial});
    state.owes_pause = false;
  } else {
    paused.remove({state.latest_score, trial});
  }
  any_completed_ = any_completed_ || phase == Phase::completed;
}

std::optional<TrialId> Asha::next_to_resume(SlotDemand demand) const {
  // Too few trials may have come for any to earn the last promotions, or the searcher may be
  // waiting for the paused ones to end. The leader goes on then.
  const bool leader_goes_on =
      demand == SlotDemand::last_call && (!any_completed_ || trials_.size() < planned_);
  const Rung* chosen = nullptr;
  for (const Ladder& bracket : brackets_) {
    for (const Rung& rung : bracket) {
      if (rung.paused().empty() || (chosen != nullptr && chosen->time() >= rung.time())) continue;
      if (leader_goes_on || rung.earns_promotion(rung.paused().best())) chosen = &rung;
    }
  }
  if (chosen == nullptr) return std::nullopt;
  return chosen->paused().best().trial;
}

std::optional<FirstRung> Asha::first_rung() const {
  return FirstRung{progress_.time_attr(), brackets_.front().front().time()};
}

}  // namespace stretto
