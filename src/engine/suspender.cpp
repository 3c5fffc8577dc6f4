#include "engine/suspender.h"

#include <algorithm>

#include "diagnose/findings.h"

namespace stretto {

// A suspended process would keep its GPU's memory or its licence, and an elastic trial its size.
bool Suspender::may_suspend(const Trial& trial, const ReportMessage& sent) const {
  if (!sent.offers_suspension || trials_hold_gpus_ || run_.settings().suspended_memory == 0 ||
      trial.resized || trial.request.is_elastic() || trial.awaits_loan() ||
      trial.allocation->lent_ranks > 0 || set_back_.contains(trial.id))
    return false;
  const auto can_be_lent = [](const Amount& it) { return it.name == kCpu || it.name == kMemory; };
  const auto is_full = [&](const RankPlacement& rank) { return full_nodes_.contains(rank.node); };
  return std::ranges::all_of(trial.allocation->each.amounts, can_be_lent) &&
         std::ranges::none_of(trial.placement, is_full);
}

void Suspender::on_ordered(TrialId trial, std::uint64_t serial, std::size_t ranks) {
  Notes& notes = notes_[trial];
  notes = {.serial = serial, .ranks = ranks, .is_evicted = notes.is_evicted};
}

std::optional<bool> Suspender::on(const Trial& trial, const Suspended& answer) {
  Notes& notes = notes_.at(trial.id);
  if (answer.serial != notes.serial || !notes.answered.insert(answer.rank).second)
    return std::nullopt;
  if (answer.refusal == Suspended::Refusal::holds_gpu) trials_hold_gpus_ = true;
  if (answer.refusal == Suspended::Refusal::no_room) {
    full_nodes_.insert(trial.placement.at(answer.rank).node);
    if (trial.last && !trial.last->can_pause) out_.add_finding(no_room_to_suspend(run_, trial));
  }
  notes.is_refused = notes.is_refused || answer.refusal != Suspended::Refusal::none;
  if (notes.answered.size() < notes.ranks) return std::nullopt;
  if (!notes.is_refused) ++use_.suspensions;
  return !notes.is_refused;
}

void Suspender::on(NodeId /*node*/, const MemoryUsed& used) {
  use_.suspended_bytes = std::max(use_.suspended_bytes, used.use.suspended_bytes);
  use_.cached_bytes = std::max(use_.cached_bytes, used.use.cached_bytes);
  use_.cache_misses += used.use.cache_misses;
  use_.cache_hits += used.use.cache_hits;
}

void Suspender::on_evicted(const Trial& trial, const Evicted& evicted) {
  if (std::exchange(notes_[trial.id].is_evicted, true)) return;
  ++use_.evictions;
  const KeptCheckpoint* saved = trial.resume_point();
  if (!trial.has_saved_last_report() || !saved->would_be_loaded) set_back_.insert(trial.id);
  if (evicted.died || trial.status != TrialStatus::paused || trial.order != Order::none ||
      !scheduler_.traits().pauses_judge || (saved != nullptr && saved->would_be_loaded))
    return;
  // The run's best hope is worth starting again.
  if (scheduler_.next_to_resume(SlotDemand::last_call) != trial.id)
    end_after_release(trial.id, StopReason::not_promoted);
}

bool Suspender::is_evicted(TrialId trial) const {
  const auto found = notes_.find(trial);
  return found != notes_.end() && found->second.is_evicted;
}

void Suspender::on_released(const Trial& trial, const Ended& ended) {
  const std::optional<StopReason> reason = notes_.extract(trial.id).mapped().end;
  out_.record(SuspensionEnded{trial.id});
  // Only a trial's own code can fail here. That its processes were killed is not its fault.
  if (ended.failure && ended.failure->kind == FailureKind::exception) {
    out_.record(StatusChanged{trial.id, TrialStatus::failed, StopReason::none, ended.failure});
  } else if (reason) {
    out_.record(StatusChanged{trial.id, TrialStatus::terminated, *reason});
  }
}

}  // namespace stretto
