#include "schedule/population.h"

#include <algorithm>

#include "core/random.h"

namespace stretto {

std::vector<AlgorithmOption> Population::options_and(const std::vector<AlgorithmOption>& own) {
  std::vector<AlgorithmOption> options = {
      time_attr_option("time_total_s"),
      {"perturbation_interval", 60, "The time between a trial's comparisons"},
      {"quantile_fraction", 0.25, "The share of the trials that count as the worst, and the best"},
      {"synch", false, "All trials wait for each other, and are compared at the same time"}};
  options.insert(options.end(), own.begin(), own.end());
  return options;
}

Population::Population(const SchedulerTask& task)
    : Scheduler(task),
      progress_(task),
      seed_(task.settings.search_seed),
      interval_(task.spec.real("perturbation_interval")),
      burn_in_(task.spec.number("burn_in_period", 0)),
      quantile_(task.spec.real("quantile_fraction")),
      synch_(task.spec.flag("synch")),
      barrier_(std::max(interval_, burn_in_)) {
  require(interval_ > 0, "perturbation_interval must be above 0, not {:g}.", interval_);
  require(quantile_ >= 0 && quantile_ <= 0.5, "quantile_fraction must be from 0 to 0.5, not {:g}.",
          quantile_);
  own_traits().first_rung = {barrier_,
                             burn_in_ > interval_ ? "burn_in_period" : "perturbation_interval"};
  own_traits().needs_pauses = own_traits().may_pause = true;
}

void Population::on_fact(const Fact& fact) {
  if (changes_plan(fact)) end_round_if_complete();
  if (const auto* cloned = std::get_if<Cloned>(&fact)) on_cloned(*cloned);
  const auto* reported = std::get_if<Reported>(&fact);
  if (reported != nullptr && std::exchange(compared_, false) && !synch_ &&
      reported->report.verdict == Verdict::pause && is_to_be_replaced(reported->trial))
    to_replace_.insert(reported->trial);
}

void Population::on_phase(TrialId trial, Phase phase) {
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

void Population::set_score(TrialId trial, std::optional<double> score) {
  std::optional<double>& own = members_[index_of(trial)].score;
  const auto place = [&](double value) {
    return std::ranges::lower_bound(ranking_, Standing{value, trial});
  };
  if (own) ranking_.erase(place(*own));
  if (score) ranking_.insert(place(*score), {*score, trial});
  own = score;
}

std::size_t Population::quantile_size() const {
  const double size = std::ceil(static_cast<double>(ranking_.size()) * quantile_);
  return std::min(static_cast<std::size_t>(size), ranking_.size() / 2);
}

std::size_t Population::rank_of(TrialId trial) const {
  const Standing standing{members_[index_of(trial)].score.value_or(0), trial};
  return static_cast<std::size_t>(std::ranges::lower_bound(ranking_, standing) - ranking_.begin());
}

double Population::due_time(TrialId trial) const {
  return synch_ ? barrier_ : std::max(members_[index_of(trial)].time + interval_, burn_in_);
}

// The comparison waits for a report with a checkpoint, which need not fall on the interval.
void Population::learn(TrialId trial, const Report& report) {
  const auto reading = progress_.read(report);
  compared_ = reading && reading->time >= due_time(trial) && report.can_pause;
  if (!compared_) return;
  const std::string& time_attr = traits().time_attr;
  time_is_cloned_ = time_attr != "time_total_s" && report.metrics.find(time_attr) != nullptr;
  Member& member = members_[index_of(trial)];
  member.time = reading->time;
  member.sequence = report.sequence;
  member.at_barrier = synch_;
  set_score(trial, reading->score);
}

bool Population::is_to_be_replaced(TrialId trial) const {
  return rank_of(trial) < quantile_size() && source_for(trial);
}

Decision Population::decide(TrialId trial, const Report& report) const {
  if (!compared_) {
    const auto reading = progress_.read(report);
    return {.wanted_to_pause = reading && reading->time >= due_time(trial) + interval_};
  }
  if (synch_ || is_to_be_replaced(trial)) return kPause;
  if (!ready_.empty() && ready_.begin()->first < members_[index_of(trial)].time) return kPause;
  // The first to be compared may prove to be the best.
  const bool leads = ranking_.size() - rank_of(trial) <= std::max<std::size_t>(quantile_size(), 1);
  return {.yields = true, .wants_checkpoint = leads};
}

// Every member is paused by then, so each has the checkpoint that it was compared at.
void Population::end_round_if_complete() {
  if (held_.empty() || held_.size() < live_ || members_.size() < planned_trials()) return;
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

std::optional<TrialId> Population::source_for(TrialId trial) const {
  const Member& member = members_[index_of(trial)];
  const std::size_t leaders = std::min(synch_ ? round_quantile_ : quantile_size(), ranking_.size());
  std::vector<TrialId> sources;
  for (auto leader = ranking_.end() - static_cast<std::ptrdiff_t>(leaders);
       leader != ranking_.end(); ++leader) {
    const Member& source = members_[index_of(leader->trial)];
    const auto& saved = run().trial(leader->trial).checkpoints;
    if (!saved.empty() && saved.back().sequence >= source.sequence && leader->trial != trial &&
        std::isfinite(leader->score) && source.score >= member.score) {
      sources.push_back(leader->trial);
    }
  }
  if (sources.empty()) return std::nullopt;
  return sources[random_for(seed_, SeedUse::exploit, index_of(trial))
                     .stream(member.sequence)
                     .below(sources.size())];
}

std::optional<Exploit> Population::next_to_clone() const {
  for (const TrialId trial : to_replace_) {
    if (members_[index_of(trial)].phase != Phase::paused) continue;
    if (const auto source = source_for(trial))
      return Exploit{trial, *source, config_for_clone_of(run().trial(*source))};
  }
  return std::nullopt;
}

void Population::on_cloned(const Cloned& cloned) {
  Member& member = members_[index_of(cloned.trial)];
  to_replace_.erase(cloned.trial);
  set_score(cloned.trial, std::nullopt);
  if (!time_is_cloned_) return;
  const bool was_ready = ready_.erase({member.time, cloned.trial}) > 0;
  member.time = members_[index_of(cloned.source)].time;
  if (was_ready) ready_.emplace(member.time, cloned.trial);
}

std::optional<TrialId> Population::next_to_resume(SlotDemand demand) const {
  if (demand == SlotDemand::contested) return std::nullopt;
  if (!ready_.empty()) return ready_.begin()->second;
  // The searcher holds back the members that the round is waiting for.
  return demand == SlotDemand::last_call && !held_.empty() ? std::optional(*held_.begin())
                                                           : std::nullopt;
}

}  // namespace stretto
