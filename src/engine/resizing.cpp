// The engine's part in elastic trials. A resize is a stop at a checkpoint and a start at once.
#include <algorithm>

#include "core/limits.h"
#include "diagnose/findings.h"
#include "engine/engine.h"

namespace stretto {

FreeCapacity Engine::free_capacity_for(const Trial& trial) const {
  const RunState& run = state();
  const std::string_view lead = trial.request.lead();
  const auto units_of = [&](const Request& request) {
    return request.each.units(lead) * request.processes();
  };
  std::int64_t promised = 0;
  for (const auto& [id, resize] : resizing_) {
    if (run.running().contains(id))
      promised += units_of(resize.request) - units_of(run.trial(id).granted());
  }
  const std::int64_t free = run.cluster().free_units(lead) - promised;

  const std::int64_t places =
      settings_.max_concurrent.value_or(kMaxRanks + std::ssize(attempts_)) - std::ssize(attempts_);
  std::int64_t queued = std::ssize(run.pending());
  if (run.has_undrawn_trials() && !draw_again_at_)
    queued += static_cast<std::int64_t>(std::min<std::uint64_t>(
        run.planned_trials().value_or(UINT64_MAX) - run.trials().size(), kMaxRanks));
  if (!frontend_schedules() && policies_.scheduler().next_to_resume(demand())) ++queued;
  const Request& next =
      run.pending().empty() ? trial.request : run.trial(*run.pending().begin()).request;
  std::int64_t demand = std::min(queued, places) * units_of(next);
  for (const TrialId id : run.borrowers()) demand += run.trial(id).held().units(lead);
  // A queue that waits for something else has no use for this resource.
  if (const auto lacking = demand > 0 ? run.cluster().shortfall(next) : std::nullopt;
      lacking && lacking->wanted.name != lead &&
      trial.request.most.units(lacking->wanted.name) == 0 &&
      (!trial.request.is_gang() || trial.request.each.units(lacking->wanted.name) == 0))
    demand = 0;
  return {now_,
          std::max<std::int64_t>(free - demand, 0),
          std::max<std::int64_t>(demand - free, 0),
          budget_ends_at_ - now_,
          demand > 0 ? std::min(queued, places) : 0,
          promised};
}

bool Engine::fits_in_place_of(const Trial& trial, const Request& request) const {
  const Cluster& cluster = state().cluster();
  return cluster.has_room(request) ||
         cluster.without(trial.held(), trial.seats()).has_room(request);
}

// The report has been recorded, and the scheduler has let the trial go on.
bool Engine::begin_resize(const Trial& trial, Attempt& attempt, const ReportMessage& sent) {
  if (!trial.last || ending_ || attempt.killed || trial.loan) return false;
  const bool is_safe = trial.last->can_pause && !sent.mid_epoch;
  std::optional<PlannedResize> planned;
  if (auto asked = std::exchange(attempt.asked_for, std::nullopt)) {
    if (*asked == trial.request ||
        (failed_requests_.contains(trial.id) && failed_requests_.at(trial.id) == *asked))
      return false;
    if (const auto refusal = state().cluster().refusal(*asked))
      add_finding({allocation_refused(state(), trial, *refusal), {}});
    if (fits_in_place_of(trial, *asked))
      planned = {*std::move(asked), "the allocation function asked for it", true};
  } else if (const auto advice = trial.request.is_elastic()
                                     ? planner_.advise(trial, free_capacity_for(trial))
                                     : std::nullopt) {
    const std::uint32_t present = policies_.measurements().find(trial.id)->size;
    std::uint32_t size = advice->size;
    while (size > present && !fits_in_place_of(trial, trial.request.at(size)))
      size = planner_.allowed_up_to(trial, size - 1);
    if (size > present || size == advice->size)
      planned = {.request = trial.request.at(size),
                 .reason = advice->reason,
                 .for_good = advice->for_good};
  }
  if (!planned) return false;
  attempt.missed_resize = !is_safe;
  if (!sent.loads_checkpoints) add_finding({cannot_resize(state(), trial, false), {}});
  if (!is_safe) return false;
  planned->former =
      trial.granted().is_elastic() ? trial.request.at(trial.request.least_size()) : trial.granted();
  resizing_[trial.id] = *std::move(planned);
  return true;
}

// Returns whether the failure is put down to a size that the trial has not yet saved at.
bool Engine::blames_size(const Trial& trial, const Attempt& attempt, const Failure& failure) const {
  if (failure.infrastructure || failure.kind == FailureKind::timeout ||
      failure.kind == FailureKind::storage)
    return false;
  const auto* record = policies_.measurements().find(trial.id);
  return attempt.fallback || (record != nullptr && record->size != record->proven_size);
}

void Engine::finish_resize(const Trial& trial, std::optional<Request> fallback, bool size_failed) {
  if (size_failed && fallback) {
    failed_requests_[trial.id] = trial.request;
    resizing_[trial.id] = {*std::move(fallback), "it failed with that", true, trial.request};
  }
  const auto found = resizing_.find(trial.id);
  if (found == resizing_.end()) return;
  if (trial.status != TrialStatus::pending) {
    resizing_.erase(found);
  } else if (found->second.asked) {
    record(RequestChanged{trial.id, found->second.request});
  }
}

// They keep their own places, whoever waits.
void Engine::relaunch_resized() {
  std::vector<TrialId> stopped;
  for (const auto& [id, resize] : resizing_) {
    if (!state().running().contains(id)) stopped.push_back(id);
  }
  const auto head = std::exchange(head_, std::nullopt);
  for (const TrialId id : stopped) {
    if (state().pending().contains(id) && below_concurrency_limit()) try_launch(state().trial(id));
    resizing_.erase(id);
  }
  if (head && !state().running().contains(head->trial)) head_ = head;
}

// The trial has been placed at its least size. False if its size is better chosen once all that
// can start has been placed.
bool Engine::size_now(const Trial& trial, Attempt& attempt) {
  const auto planned = resizing_.extract(trial.id);
  const auto* record = policies_.measurements().find(trial.id);
  if (planned && planned.mapped().asked) {
    const PlannedResize& resize = planned.mapped();
    if (!failed_requests_.contains(trial.id) || failed_requests_.at(trial.id) != resize.former)
      attempt.fallback = resize.former;
    record_size(trial, {trial.id, trial.request, trial.placement, resize.former, resize.reason});
  } else if (planned) {
    const PlannedResize& resize = planned.mapped();
    take_size(trial, trial.request.size_of(resize.request), resize.reason, resize.for_good);
  } else if (record != nullptr && record->floor > record->placed_size) {
    take_size(trial, record->floor, "it failed with less");
  } else if (record != nullptr) {
    unsized_.push_back(trial.id);
    return false;
  }
  return true;
}

void Engine::size_the_rest() {
  for (const TrialId id : std::exchange(unsized_, {})) {
    const Trial& trial = state().trial(id);
    const auto& record = *policies_.measurements().find(id);
    const std::uint32_t size = planner_.size_to_start(trial, free_capacity_for(trial));
    const char* why_less = record.size > record.ceiling ? "it failed with more"
                                                        : "no more was free when it started again";
    take_size(trial, size, size > record.size ? "more was free when it started again" : why_less);
    launch(trial);
  }
}

// Or the largest below it that has room.
void Engine::take_size(const Trial& trial, std::uint32_t size, const std::string& reason,
                       bool for_good) {
  const std::uint32_t least = trial.request.least_size();
  const std::uint32_t before = policies_.measurements().find(trial.id)->size;
  Resized resized{trial.id, trial.request.at(least), trial.placement};
  if (size > least) {
    const Cluster without = state().cluster().without(trial.held(), trial.seats());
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

void Engine::record_size(const Trial& trial, Resized resized) {
  const bool has_ranks = trial.request.is_gang() || trial.rank_times.size() > 1;
  const bool changes_batch =
      resized.former && has_ranks && trial.last && trial.last->global_batch == 0;
  record(std::move(resized));
  if (changes_batch) add_finding({batch_changes(state(), trial), {}});
}

}  // namespace stretto
