#include "engine/resizer.h"

#include <algorithm>

#include "core/limits.h"
#include "diagnose/findings.h"

namespace stretto {

void Resizer::on_asked(TrialId trial, std::optional<Request> wanted) {
  if (wanted || notes_.contains(trial)) notes_[trial].asked_for = std::move(wanted);
}

void Resizer::on_saved(TrialId trial) {
  if (const auto found = notes_.find(trial); found != notes_.end()) found->second.fallback.reset();
}

bool Resizer::may_resize(const Trial& trial) const {
  return (trial.request.is_elastic() || notes_.contains(trial.id)) && !out_.ending() &&
         !trial.has_loan();
}

FreeCapacity Resizer::free_capacity_for(const Trial& trial, Rivals rivals) const {
  const std::string_view lead = trial.request.lead();
  const auto units_of = [&](const Request& request) {
    return request.each.units(lead) * request.processes();
  };
  std::int64_t promised = 0;
  for (const auto& [id, resize] : planned_) {
    if (run_.running().contains(id))
      promised += units_of(resize.request) - units_of(run_.trial(id).granted());
  }
  const std::int64_t free = run_.cluster().free_units(lead) - promised;

  const std::int64_t running = std::ssize(run_.running());
  const std::int64_t starting = std::min(
      rivals.queued, run_.settings().max_concurrent.value_or(kMaxRanks + running) - running);
  const Request& next =
      run_.pending().empty() ? trial.request : run_.trial(*run_.pending().begin()).request;
  std::int64_t demand = starting * units_of(next);
  for (const TrialId id : run_.borrowers())
    demand += units_of(run_.trial(id).allocation->request());
  // A queue that waits for another resource has no use for this one.
  if (const auto lacking = demand > 0 ? run_.cluster().shortfall(next) : std::nullopt;
      lacking && lacking->wanted.name != lead &&
      trial.request.most.units(lacking->wanted.name) == 0 &&
      (!trial.request.is_gang() || trial.request.each.units(lacking->wanted.name) == 0))
    demand = 0;
  return {out_.now(),
          std::max<std::int64_t>(free - demand, 0),
          std::max<std::int64_t>(demand - free, 0),
          rivals.seconds_left,
          demand > 0 ? starting : 0,
          promised};
}

bool Resizer::fits_in_place_of(const Trial& trial, const Request& request) const {
  const Cluster& cluster = run_.cluster();
  return cluster.has_room(request) ||
         cluster.without(trial.allocation->each, trial.allocation->placement).has_room(request);
}

bool Resizer::has_failed_with(TrialId trial, const Request& request) const {
  const auto found = failed_requests_.find(trial);
  return found != failed_requests_.end() && found->second == request;
}

std::optional<Resizer::Planned> Resizer::plan_asked(const Trial& trial, Request asked) {
  if (asked == trial.request || has_failed_with(trial.id, asked)) return std::nullopt;
  if (const auto refusal = run_.cluster().refusal(asked))
    out_.add_finding(allocation_refused(run_, trial, *refusal));
  if (!fits_in_place_of(trial, asked)) return std::nullopt;
  return Planned{std::move(asked), "the allocation function asked for it", true};
}

std::optional<Resizer::Planned> Resizer::plan_advised(const Trial& trial, Rivals rivals) {
  if (!trial.request.is_elastic()) return std::nullopt;
  const auto advice = planner_.advise(trial, free_capacity_for(trial, rivals));
  if (!advice) return std::nullopt;
  const std::uint32_t present = measurements_.find(trial.id)->size;
  std::uint32_t size = advice->size;
  while (size > present && !fits_in_place_of(trial, trial.request.at(size)))
    size = planner_.allowed_up_to(trial, size - 1);
  if (size <= present && size != advice->size) return std::nullopt;
  return Planned{
      .request = trial.request.at(size), .reason = advice->reason, .for_good = advice->for_good};
}

bool Resizer::begin(const Trial& trial, const ReportMessage& sent, Rivals rivals) {
  Notes& notes = notes_[trial.id];
  auto asked = std::exchange(notes.asked_for, std::nullopt);
  auto planned = asked ? plan_asked(trial, *std::move(asked)) : plan_advised(trial, rivals);
  if (!planned) return false;
  notes.missed_resize = !trial.last->can_pause || sent.mid_epoch;
  if (!sent.loads_checkpoints) out_.add_finding(cannot_resize(run_, trial, false));
  if (notes.missed_resize) return false;
  planned->former =
      trial.granted().is_elastic() ? trial.request.at(trial.request.least_size()) : trial.granted();
  planned_[trial.id] = *std::move(planned);
  return true;
}

std::optional<StatusChanged> Resizer::outcome_of(const Trial& trial, const Ended& ended) {
  const auto found = notes_.find(trial.id);
  const Notes& notes = found == notes_.end() ? Notes() : found->second;
  if (!ended.failure) {
    if (notes.missed_resize && trial.next_checkpoint == 0)
      out_.add_finding(cannot_resize(run_, trial, true));
    if (!planned_.contains(trial.id)) return std::nullopt;
    return StatusChanged{trial.id, TrialStatus::pending};
  }
  Failure failure = *ended.failure;
  const auto* measured = measurements_.find(trial.id);
  const bool is_unproven =
      notes.fallback || (measured != nullptr && measured->size != measured->proven_size);
  if (!is_unproven || failure.infrastructure || failure.kind == FailureKind::timeout ||
      failure.kind == FailureKind::storage)
    return std::nullopt;
  // The size was our choice, so the failure does not count against the trial.
  failure.infrastructure = true;
  return StatusChanged{.trial = trial.id, .failure = std::move(failure), .size_failed = true};
}

void Resizer::on_ended(const Trial& trial, bool size_failed) {
  if (const auto notes = notes_.extract(trial.id);
      notes && notes.mapped().fallback && size_failed) {
    failed_requests_[trial.id] = trial.request;
    planned_[trial.id] = {*notes.mapped().fallback, "it failed with that", true, trial.request};
  }
  const auto found = planned_.find(trial.id);
  if (found == planned_.end()) return;
  if (trial.status != TrialStatus::pending) {
    planned_.erase(found);
  } else if (found->second.asked) {
    out_.record(RequestChanged{trial.id, found->second.request});
  }
}

std::vector<TrialId> Resizer::stopped_trials() const {
  std::vector<TrialId> stopped;
  for (const auto& [id, resize] : planned_) {
    if (!run_.running().contains(id)) stopped.push_back(id);
  }
  return stopped;
}

void Resizer::forget(const std::vector<TrialId>& trials) {
  for (const TrialId id : trials) planned_.erase(id);
}

bool Resizer::on_placed(const Trial& trial) {
  const auto planned = planned_.extract(trial.id);
  const auto* measured = measurements_.find(trial.id);
  if (planned && planned.mapped().asked) {
    const Planned& resize = planned.mapped();
    if (!has_failed_with(trial.id, resize.former)) notes_[trial.id].fallback = resize.former;
    record_size(trial, {trial.id, trial.request, trial.placement, resize.former, resize.reason});
  } else if (planned) {
    const Planned& resize = planned.mapped();
    take_size(trial, trial.request.size_of(resize.request), resize.reason, resize.for_good);
  } else if (measured != nullptr && measured->floor > measured->placed_size) {
    take_size(trial, measured->floor, "it failed with less");
  } else if (measured != nullptr) {
    unsized_.push_back(trial.id);
    return false;
  }
  return true;
}

const Trial& Resizer::size_next(Rivals rivals) {
  const Trial& trial = run_.trial(unsized_.front());
  unsized_.pop_front();
  const auto& measured = *measurements_.find(trial.id);
  const std::uint32_t size = planner_.size_to_start(trial, free_capacity_for(trial, rivals));
  const char* why_less = measured.size > measured.ceiling
                             ? "it failed with more"
                             : "no more was free when it started again";
  take_size(trial, size, size > measured.size ? "more was free when it started again" : why_less);
  return trial;
}

// Gives the trial this size, or the largest smaller one that fits.
void Resizer::take_size(const Trial& trial, std::uint32_t size, const std::string& reason,
                        bool for_good) {
  const std::uint32_t least = trial.request.least_size();
  const std::uint32_t before = measurements_.find(trial.id)->size;
  Allocated resized{trial.id, trial.request.at(least), trial.placement};
  if (size > least) {
    const Cluster without =
        run_.cluster().without(trial.allocation->each, trial.allocation->placement);
    while (size > least && !without.has_room(trial.request.at(size)))
      size = std::max(planner_.allowed_up_to(trial, size - 1), least);
    resized.request = trial.request.at(size);
    resized.placement = without.find(resized.request);
  }
  if (before != 0 && before != size) {
    resized.former = trial.request.at(before);
    resized.reason = reason;
    resized.for_good = for_good;
  }
  record_size(trial, std::move(resized));
}

void Resizer::record_size(const Trial& trial, Allocated resized) {
  const bool has_ranks = trial.request.is_gang() || trial.rank_times.size() > 1;
  const bool changes_batch =
      resized.former && has_ranks && trial.last && trial.last->global_batch == 0;
  out_.record(std::move(resized));
  if (changes_batch) out_.add_finding(batch_changes(run_, trial));
}

}  // namespace stretto
