#include "schedule/pbt.h"

#include <algorithm>

#include "core/random.h"
#include "schedule/mutation.h"

namespace stretto {

Pbt::Pbt(const Spec& spec, Objective objective, std::uint64_t seed)
    : progress_("PopulationBasedTraining", spec, "time_total_s", std::move(objective)),
      seed_(seed),
      interval_(spec.number("perturbation_interval", 60)),
      burn_in_(spec.number("burn_in_period", 0)),
      quantile_(spec.number("quantile_fraction", 0.25)),
      synch_(spec.flag("synch", false)),
      barrier_(std::max(interval_, burn_in_)) {
  require(interval_ > 0, "perturbation_interval must be above 0, not {:g}.", interval_);
  require(quantile_ >= 0 && quantile_ <= 0.5, "quantile_fraction must be from 0 to 0.5, not {:g}.",
          quantile_);
  mutation_rule(spec);
}

void Pbt::on_plan(std::optional<std::uint64_t> trials) {
  planned_ = trials.value_or(UINT64_MAX);
  end_round_if_complete();
}

void Pbt::on_phase(TrialId trial, Phase phase) {
  if (index_of(trial) == members_.size()) members_.push_back({.phase = Phase::cut_short});
  Member& member = members_[index_of(trial)];
  if (!has_ended(member.phase)) --live_;
  if (!has_ended(phase)) ++live_;
  member.phase = phase;
  ready_.erase({member.time, trial});
  held_.erase(trial);
  if (has_ended(phase)) set_score(trial, std::nullopt);
  if (has_ended(phase) || phase == Phase::running) {
    member.at_barrier = false;
    to_replace_.erase(trial);
  }
  if (phase == Phase::paused && member.at_barrier) held_.insert(trial);
  if (phase == Phase::paused && !member.at_barrier) ready_.emplace(member.time, trial);
  end_round_if_complete();
}

void Pbt::set_score(TrialId trial, std::optional<double> score) {
  std::optional<double>& own = members_[index_of(trial)].score;
  const auto place = [&](double value) {
    return std::ranges::lower_bound(ranking_, Standing{value, trial});
  };
  if (own) ranking_.erase(place(*own));
  if (score) ranking_.insert(place(*score), {*score, trial});
  own = score;
}

std::size_t Pbt::quantile_size() const {
  const double size = std::ceil(static_cast<double>(ranking_.size()) * quantile_);
  return std::min(static_cast<std::size_t>(size), ranking_.size() / 2);
}

std::size_t Pbt::rank_of(TrialId trial) const {
  const Standing standing{members_[index_of(trial)].score.value_or(0), trial};
  return static_cast<std::size_t>(std::ranges::lower_bound(ranking_, standing) - ranking_.begin());
}

Decision Pbt::on_report(TrialId trial, const Report& report) {
  Member& member = members_[index_of(trial)];
  if (report.sequence <= member.saved) member.saved = 0;
  const auto reading = progress_.read(report);
  if (!reading) return {};
  const double due = synch_ ? barrier_ : std::max(member.time + interval_, burn_in_);
  if (reading->time < due) return {};
  // The comparison waits for a report with a checkpoint, which need not fall on the interval.
  if (!report.can_pause) return {.wanted_to_pause = reading->time >= due + interval_};
  time_is_cloned_ = progress_.time_attr() != "time_total_s" &&
                    report.metrics.find(progress_.time_attr()) != nullptr;
  member.time = reading->time;
  member.sequence = report.sequence;
  member.at_barrier = synch_;
  set_score(trial, reading->score);
  return synch_ ? kPause : compare(trial);
}

Decision Pbt::compare(TrialId trial) {
  const std::size_t rank = rank_of(trial);
  if (rank < quantile_size() && source_for(trial)) {
    to_replace_.insert(trial);
    return kPause;
  }
  if (!ready_.empty() && ready_.begin()->first < members_[index_of(trial)].time) return kPause;
  // The first to be compared may prove to be the best.
  const bool leads = ranking_.size() - rank <= std::max<std::size_t>(quantile_size(), 1);
  return {.yields = true, .wants_checkpoint = leads};
}

// Every member is paused by then, so each has the checkpoint that it was compared at.
void Pbt::end_round_if_complete() {
  if (held_.empty() || held_.size() < live_ || members_.size() < planned_) return;
  for (std::size_t rank = 0; rank < quantile_size(); ++rank)
    to_replace_.insert(ranking_[rank].trial);
  barrier_ += interval_;
  for (const TrialId trial : std::exchange(held_, {})) {
    Member& member = members_[index_of(trial)];
    member.at_barrier = false;
    barrier_ = std::max(barrier_, member.time);
    ready_.emplace(member.time, trial);
  }
  round_quantile_ = quantile_size();
}

void Pbt::on_checkpoint(TrialId trial, std::uint64_t sequence) {
  members_[index_of(trial)].saved = sequence;
}

std::optional<TrialId> Pbt::source_for(TrialId trial) const {
  const Member& member = members_[index_of(trial)];
  const std::size_t leaders = std::min(synch_ ? round_quantile_ : quantile_size(), ranking_.size());
  std::vector<TrialId> sources;
  for (auto leader = ranking_.end() - static_cast<std::ptrdiff_t>(leaders);
       leader != ranking_.end(); ++leader) {
    const Member& source = members_[index_of(leader->trial)];
    if (source.saved >= source.sequence && leader->trial != trial && std::isfinite(leader->score) &&
        source.score >= member.score) {
      sources.push_back(leader->trial);
    }
  }
  if (sources.empty()) return std::nullopt;
  return sources[random_for(seed_, SeedUse::exploit, index_of(trial))
                     .stream(member.sequence)
                     .below(sources.size())];
}

std::optional<Exploit> Pbt::next_to_clone() const {
  for (const TrialId trial : to_replace_) {
    if (members_[index_of(trial)].phase != Phase::paused) continue;
    if (const auto source = source_for(trial)) return Exploit{trial, *source};
  }
  return std::nullopt;
}

void Pbt::on_cloned(Exploit exploit) {
  Member& member = members_[index_of(exploit.trial)];
  to_replace_.erase(exploit.trial);
  set_score(exploit.trial, std::nullopt);
  if (!time_is_cloned_) return;
  const bool was_ready = ready_.erase({member.time, exploit.trial}) > 0;
  member.time = members_[index_of(exploit.source)].time;
  if (was_ready) ready_.emplace(member.time, exploit.trial);
}

std::optional<TrialId> Pbt::next_to_resume(SlotDemand demand) const {
  if (demand == SlotDemand::contested) return std::nullopt;
  if (!ready_.empty()) return ready_.begin()->second;
  // The searcher holds back the members that the round is waiting for.
  return demand == SlotDemand::last_call && !held_.empty() ? std::optional(*held_.begin())
                                                           : std::nullopt;
}

std::optional<FirstRung> Pbt::first_rung() const {
  return FirstRung{progress_.time_attr(), std::max(interval_, burn_in_),
                   burn_in_ > interval_ ? "burn_in_period" : "perturbation_interval"};
}

}  // namespace stretto
