// The engine's choice of which trial gets a free slot.
#include <utility>

#include "core/text.h"
#include "diagnose/findings.h"
#include "engine/engine.h"
#include "engine/launch_orders.h"

namespace stretto {
namespace {

constexpr double kSearcherPauseSeconds = 0.2;

}  // namespace

void Engine::fill_slots() {
  const Scheduler& scheduler = policies_.scheduler();
  while (const auto beaten = scheduler.next_to_stop()) {
    change_status({*beaten, TrialStatus::terminated, StopReason::scheduler});
  }
  if (!state().cluster().any_up()) return;
  relaunch_resized();
  if (!grant_loans()) return;
  if (frontend_schedules()) {
    offer_choice();
    return;
  }
  launch_pending();
  // Clones come first, while their sources still stand where they were compared.
  if (!exploring_) propose_clone();
  while (below_concurrency_limit() && !ending_ && !exploring_) {
    const auto due = scheduler.next_to_resume(demand());
    if (!due || !try_launch(state().trial(*due))) break;
  }
  if (worth_drawing()) draw();
}

bool Engine::new_trials_wait() const {
  return state().has_undrawn_trials() || !state().pending().empty();
}

// Trials that are still pending when this is asked do not fit.
SlotDemand Engine::demand() const {
  if (!state().pending().empty()) return SlotDemand::spare;
  if (state().has_undrawn_trials() && !draw_again_at_) return SlotDemand::contested;
  return attempts_.empty() ? SlotDemand::last_call : SlotDemand::spare;
}

void Engine::draw() {
  preparing_ = true;
  commands_.emplace_back(Prepare{static_cast<TrialId>(state().trials().size())});
}

bool Engine::below_concurrency_limit() const {
  return !settings_.max_concurrent || std::cmp_less(attempts_.size(), *settings_.max_concurrent);
}

void Engine::launch_pending() {
  // An allocation function, or a size that has failed, makes equal requests differ.
  const bool may_differ =
      settings_.request.empty() || !state().resizes().empty() || options_.asks_stop;
  const std::size_t may_pass = may_differ ? kLookahead : 0;
  const TrialSet& pending = state().pending();
  std::size_t passed = 0;
  for (auto next = pending.begin();
       next != pending.end() && passed <= may_pass && below_concurrency_limit() && !ending_;) {
    // Step on first: a launch takes the trial out of the set.
    if (!try_launch(state().trial(*next++))) ++passed;
  }
}

// True if the trial has left the queue, which it also does when it is refused.
bool Engine::try_launch(const Trial& trial) {
  const Cluster& cluster = state().cluster();
  // An elastic trial that has failed at its least size needs more.
  const auto* measured = policies_.measurements().find(trial.id);
  const auto raised =
      measured != nullptr ? std::optional(trial.request.at(measured->floor)) : std::nullopt;
  Placement placement =
      !raised || cluster.has_room(*raised) ? cluster.find(trial.request) : Placement();
  if (placement.empty()) {
    const auto refusal = cluster.refusal(raised.value_or(trial.request));
    if (!refusal) {
      if (!head_) head_ = {trial.id};
      return false;
    }
    if (awaits_node_for(raised.value_or(trial.request))) return false;
    change_status({trial.id, TrialStatus::failed, StopReason::none,
                   Failure{.kind = FailureKind::resources, .message = *refusal}});
    // A run without end could otherwise draw and refuse for ever, and hear nothing else.
    if (!state().planned_trials()) draw_again_at_ = now_ + kSearcherPauseSeconds;
    if (settings_.fail_fast) stop_run(Ending::fail_fast);
    return true;
  }
  if (would_starve_head(trial)) return false;
  record(AttemptPlaced{trial.id, std::move(placement)});
  Attempt& attempt = attempts_.add(trial.id);
  attempt.pace.last_heard = now_;
  if (size_now(trial, attempt)) launch(trial);
  return true;
}

void Engine::launch(const Trial& trial) {
  Attempt& attempt = attempts_.at(trial.id);
  if (trial.request.is_gang()) attempt.gang = std::make_unique<Gang>(trial.granted().ranks);
  const auto* measured = policies_.measurements().find(trial.id);
  take_share(attempt, trial.request,
             measured == nullptr ? 1 : 1.0 * measured->size / trial.request.least_size());
  for (Launch& order : launch_orders(state(), trial, options_.folder)) {
    const NodeId node = trial.placement[order.rank.index].node;
    commands_.emplace_back(Send{node, std::move(order)});
  }
}

// If not, the trial is counted as having passed it.
bool Engine::would_starve_head(const Trial& trial) {
  if (!head_) return false;
  const Trial& head = state().trial(head_->trial);
  if (head.id == trial.id || head.is_final()) {
    head_.reset();
    return false;
  }
  const auto lacking = state().cluster().shortfall(head.request);
  if (!lacking || trial.request.each.units(lacking->wanted.name) == 0) return false;
  if (head_->overtaken >= std::max(kLeastOvertakes, attempts_.size()) && !attempts_.empty())
    return true;
  ++head_->overtaken;
  return false;
}

void Engine::take_share(Attempt& attempt, const Request& request, double slots_taken) {
  const auto slots = static_cast<double>(state().cluster().capacity_for(request));
  slots_ = std::max(slots_, slots);
  attempt.slots_taken = slots_taken;
  const double share = slots_taken / slots;
  slot_clock_.acquire(share - std::exchange(attempt.share, share));
}

// A config is drawn as late as possible, so that a searcher knows as much as possible.
bool Engine::worth_drawing() const {
  if (preparing_ || draw_again_at_ || ending_ || !state().has_undrawn_trials() ||
      !below_concurrency_limit())
    return false;
  const Cluster& cluster = state().cluster();
  const std::size_t waiting = state().pending().size();
  if (!settings_.request.empty()) {
    return waiting == 0 && (attempts_.empty() || cluster.has_room(settings_.request));
  }
  return waiting == 0 || (waiting < kLookahead && cluster.any_cpu_or_gpu_free());
}

void Engine::on_prepared(TrialCreated created) {
  preparing_ = false;
  record(std::move(created));
}

void Engine::on_not_prepared(NoSuggestion why) {
  preparing_ = false;
  if (why == NoSuggestion::never_again) {
    record(SearchEnded{});
  } else {
    draw_again_at_ = now_ + kSearcherPauseSeconds;
    const double idle = now_ - state().latest_time();
    if (attempts_.empty() && idle >= settings_.silence_s) add_finding({searcher_waits(idle), {}});
  }
}

SlotClock::IdleReason Engine::idle_reason() const {
  if (!state().cluster().any_up()) return &SlotTime::idle_starting;
  if (ending_ || !has_work()) return &SlotTime::idle_no_work;
  return below_concurrency_limit() ? &SlotTime::idle_no_fit : &SlotTime::idle_limit;
}

}  // namespace stretto
