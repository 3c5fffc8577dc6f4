#include "engine/admission.h"

#include <utility>

#include "core/limits.h"
#include "core/random.h"
#include "diagnose/findings.h"
#include "engine/reruns.h"

namespace stretto {
namespace {

constexpr double kSearcherPauseSeconds = 0.2;
// When requests differ, this many trials may wait while smaller ones pass them.
constexpr std::size_t kLookahead = 16;

// The source's newest checkpoint must be one that it saved under its present config.
bool can_be_cloned(const Trial& source) {
  return source.resume_point() != nullptr && !source.inherited;
}

std::pair<std::size_t, std::size_t> ended_and_running(const RunState& run) {
  return {run.ended_count(), run.running().size()};
}

}  // namespace

void Admission::limit_trials(std::uint64_t more) {
  most_trials_ = std::min<std::uint64_t>(most_trials_, run_.ended_count() + more);
}

bool Admission::is_drained() const {
  return run_.ended_count() + run_.running().size() >= most_trials_;
}

bool Admission::has_work() const {
  if (new_trials_wait() || may_rerun()) return true;
  if (policies_.frontend_schedules()) return !run_.paused().empty() && !declined();
  return policies_.scheduler().next_to_resume(demand()).has_value();
}

bool Admission::new_trials_wait() const {
  return run_.has_undrawn_trials() || !run_.pending().empty() || !run_.promoted().empty();
}

std::int64_t Admission::queue_length() const {
  std::int64_t length = std::ssize(run_.pending());
  if (run_.has_undrawn_trials() && !draw_again_at_)
    length += static_cast<std::int64_t>(std::min<std::uint64_t>(
        run_.planned_trials().value_or(UINT64_MAX) - run_.trials().size(), kMaxRanks));
  return length + (policies_.scheduler().next_to_resume(demand()) ? 1 : 0);
}

SlotClock::IdleReason Admission::idle_reason() const {
  if (!run_.cluster().any_up()) return &SlotTime::idle_starting;
  if (out_.ending() || !has_work()) return &SlotTime::idle_no_work;
  return below_concurrency_limit() ? &SlotTime::idle_no_fit : &SlotTime::idle_limit;
}

// A trial that is still pending when this is asked does not fit, so it contests no slot.
SlotDemand Admission::demand() const {
  if (!run_.pending().empty()) return SlotDemand::spare;
  if (run_.has_undrawn_trials() && !draw_again_at_) return SlotDemand::contested;
  return run_.running().empty() ? SlotDemand::last_call : SlotDemand::spare;
}

bool Admission::below_concurrency_limit() const {
  return std::cmp_less(run_.running().size(), settings().max_concurrent.value_or(INT64_MAX)) &&
         !is_drained();
}

void Admission::stop_beaten_trials() {
  while (const auto beaten = policies_.scheduler().next_to_stop()) {
    end_waiting_trial(*beaten);
    // The scheduler names it until its processes are gone.
    if (run_.suspended().contains(*beaten)) break;
  }
}

void Admission::end_waiting_trial(TrialId id) {
  if (run_.trial(id).order != Order::none) return;
  if (run_.suspended().contains(id)) return out_.release(run_.trial(id), StopReason::scheduler);
  out_.record(StatusChanged{id, TrialStatus::terminated, StopReason::scheduler});
}

void Admission::place_first(const std::vector<TrialId>& trials) {
  const auto head = std::exchange(head_, std::nullopt);
  for (const TrialId id : trials) {
    if (run_.pending().contains(id) && below_concurrency_limit()) try_to_place(run_.trial(id));
  }
  if (head && !run_.running().contains(head->trial)) head_ = head;
}

void Admission::place_favoured() {
  std::vector<TrialId> waiting;
  for (const TrialId id : run_.favoured()) {
    if (run_.pending().contains(id) && waiting.size() < kLookahead) waiting.push_back(id);
  }
  if (!waiting.empty()) place_first(waiting);
}

void Admission::fill_slots() {
  // The user's trial is created at once, so that it can be seen waiting.
  if (!preparing_ && !run_.additions().empty()) draw_addition();
  place_favoured();
  wake_promoted();
  if (policies_.frontend_schedules()) {
    offer_choice();
    if (!choosing_ && may_rerun()) draw_rerun();
    return;
  }
  place_pending();
  // Clones come first, while their sources still stand where they were compared.
  const bool may_resume = !exploring_ && propose_clone();
  while (may_resume && below_concurrency_limit() && !out_.ending() && !exploring_) {
    const auto due = policies_.scheduler().next_to_resume(demand());
    if (!due || !try_to_place(run_.trial(*due))) break;
  }
  if (worth_drawing()) draw();
  if (may_rerun()) draw_rerun();
}

void Admission::place_pending() {
  // If all requests are equal and the first does not fit, none does.
  const bool may_differ = settings().request.empty() || !run_.resizes().empty() || requests_change_;
  const std::size_t most_passed = may_differ ? kLookahead : 0;
  const TrialSet& pending = run_.pending();
  std::size_t passed = 0;
  for (auto next = pending.begin(); next != pending.end() && passed <= most_passed &&
                                    below_concurrency_limit() && !out_.ending();) {
    // The iterator moves on first, because a placement takes the trial out of the set.
    if (!try_to_place(run_.trial(*next++))) ++passed;
  }
}

// Returns whether the trial has left the queue, which it also does when it is refused.
bool Admission::try_to_place(const Trial& trial) {
  if (trial.suspension) return try_to_wake(trial);
  const Cluster& cluster = run_.cluster();
  // An elastic trial that has failed at its least size needs more.
  const auto* measured = policies_.measurements().find(trial.id);
  const auto raised =
      measured != nullptr ? std::optional(trial.request.at(measured->floor)) : std::nullopt;
  Placement placement =
      !raised || cluster.has_room(*raised) ? cluster.find(trial.request) : Placement();
  if (!placement.empty()) {
    if (!may_pass(trial, placement)) return false;
    out_.record(AttemptPlaced{trial.id, std::move(placement)});
    return true;
  }
  const Request& needed = raised ? *raised : trial.request;
  const auto refusal = cluster.refusal(needed);
  if (!refusal && !head_) head_ = {trial.id};
  if (refusal && run_.needs_lent_gpus(needed)) out_.add_finding(waits_for_lent_gpus(run_, trial));
  if (!refusal || awaits_nodes_for(needed)) return false;
  out_.record(StatusChanged{trial.id, TrialStatus::failed, StopReason::none,
                            Failure{.kind = FailureKind::resources,
                                    .message = spell_settings(*refusal, settings().spelling())}});
  // A run without end could otherwise draw and refuse for ever, and hear nothing else.
  if (!run_.planned_trials()) draw_again_at_ = out_.now() + kSearcherPauseSeconds;
  if (settings().fail_fast) out_.stop_run(Ending::fail_fast, "");
  return true;
}

bool Admission::try_to_wake(const Trial& trial) {
  if (out_.is_releasing(trial.id)) return false;
  const Allocation& held = *trial.suspension;
  const bool is_paused = trial.status == TrialStatus::paused;
  if (run_.cluster().has_room_at(held.each, held.placement)) {
    if (!may_pass(trial, held.placement)) return false;
    out_.record(AttemptPlaced{trial.id, held.placement, true});
    return true;
  }
  if (is_paused && run_.cluster().has_room(trial.request)) {
    // It leaves the scheduler's queue, where it would hold up those whose nodes have room.
    out_.record(
        StatusChanged{.trial = trial.id, .status = TrialStatus::pending, .suspended = true});
    return true;
  }
  if (is_paused && !head_) head_ = {trial.id};
  return false;
}

void Admission::wake_promoted() {
  const TrialSet& promoted = run_.promoted();
  for (auto next = promoted.begin(); next != promoted.end() && below_concurrency_limit();) {
    const Trial& trial = run_.trial(*next++);
    if (try_to_wake(trial)) continue;
    // A new start is worth its cost only on a node that would otherwise idle.
    if (!run_.has_undrawn_trials() && run_.pending().empty() && trial.last &&
        trial.last->can_pause && trial.has_saved_last_report() &&
        run_.cluster().has_room(trial.request))
      out_.release(trial, std::nullopt);
  }
}

// Whether the trial may take that room before those that have waited longer.
bool Admission::may_pass(const Trial& trial, const Placement& placement) {
  const TrialSet& promoted = run_.promoted();
  if (promoted_head_ && !promoted.contains(promoted_head_->trial)) promoted_head_.reset();
  if (!promoted_head_ && !promoted.empty()) promoted_head_ = {*promoted.begin()};
  if (!promoted_head_ || promoted.contains(trial.id) || run_.running().empty()) {
    if (promoted_head_ && promoted_head_->trial == trial.id) promoted_head_.reset();
    return !would_starve_head(trial);
  }
  const Placement& needed = run_.trial(promoted_head_->trial).placement;
  const bool competes = std::ranges::find_first_of(placement, needed, {}, &RankPlacement::node,
                                                   &RankPlacement::node) != placement.end();
  if ((competes && promoted_head_->overtaken >= kLeastOvertakes) || would_starve_head(trial))
    return false;
  if (competes) ++promoted_head_->overtaken;
  return true;
}

// A trial that may pass the head is counted as having passed it.
bool Admission::would_starve_head(const Trial& trial) {
  if (!head_) return false;
  const Trial& head = run_.trial(head_->trial);
  if (head.id == trial.id || head.is_final()) {
    head_.reset();
    return false;
  }
  const auto lacking = run_.cluster().shortfall(head.request);
  if (!lacking || trial.request.each.units(lacking->wanted.name) == 0) return false;
  const std::size_t running = run_.running().size();
  if (running > 0 && head_->overtaken >= std::max(kLeastOvertakes, running)) return true;
  ++head_->overtaken;
  return false;
}

void Admission::on(const NodesAwaited& awaited) {
  awaited_ = {};
  for (const NodeSpec& node : awaited.known) awaited_.add_node(node);
  awaits_any_node_ = awaited.any;
}

// A config is drawn as late as possible, so that the searcher knows as much as possible.
bool Admission::worth_drawing() const {
  return !draw_again_at_ && run_.has_undrawn_trials() && has_room_for_new_trial();
}

bool Admission::has_room_for_new_trial() const {
  if (preparing_ || out_.ending() || !below_concurrency_limit()) return false;
  const Cluster& cluster = run_.cluster();
  const std::size_t waiting = run_.pending().size();
  if (!settings().request.empty())
    return waiting == 0 && (run_.running().empty() || cluster.has_room(settings().request));
  return waiting == 0 || (waiting < kLookahead && cluster.any_cpu_or_gpu_free());
}

void Admission::draw() {
  if (must_end_search(run_, out_.now())) return out_.record(SearchEnded{});
  preparing_ = true;
  out_.command(Prepare{static_cast<TrialId>(run_.trials().size()), policies_.scheduler().advice()});
}

void Admission::draw_addition() {
  const Addition& addition = run_.additions().front();
  preparing_ = true;
  adding_.emplace();
  out_.command(Prepare{static_cast<TrialId>(run_.trials().size()), policies_.scheduler().advice(),
                       addition.config, std::make_shared<Space>(addition.space)});
}

bool Admission::may_rerun() const {
  return run_.reruns_left() > 0 && !run_.has_undrawn_trials() &&
         no_rerun_at_ != ended_and_running(run_);
}

void Admission::draw_rerun() {
  if (!run_.pending().empty() || !has_room_for_new_trial()) return;
  const auto first = next_to_rerun(run_);
  if (!first) {
    no_rerun_at_ = ended_and_running(run_);
    return;
  }
  preparing_ = true;
  adding_ = {first};
  out_.command(Prepare{.trial = static_cast<TrialId>(run_.trials().size()),
                       .config = run_.trial(*first).config});
}

void Admission::on(Prepared prepared) {
  preparing_ = false;
  const auto adding = std::exchange(adding_, std::nullopt);
  if (std::exchange(draw_is_stale_, false) || (!adding && is_drained())) return;
  TrialCreated& trial = prepared.trial;
  trial.is_added = adding.has_value();
  if (adding && adding->rerun_of) {
    // The budget may have been lowered meanwhile.
    if (run_.reruns_left() == 0) return;
    trial.rerun_of = adding->rerun_of;
  } else if (adding) {
    const auto& origin = run_.additions().front().origin;
    if (origin && run_.trial(origin->source).keeps(origin->checkpoint)) trial.origin = origin;
  }
  out_.record(std::move(trial));
}

void Admission::on(NotPrepared answer) {
  preparing_ = false;
  if (std::exchange(draw_is_stale_, false)) return;
  if (answer.why == NoSuggestion::never_again) return out_.record(SearchEnded{});
  draw_again_at_ = out_.now() + kSearcherPauseSeconds;
  const double idle = out_.now() - run_.latest_time();
  if (run_.running().empty() && idle >= settings().silence_s)
    out_.add_finding(searcher_waits(idle));
}

bool Admission::propose_clone() {
  auto exploit = policies_.scheduler().next_to_clone();
  if (!exploit) return true;
  const Trial& source = run_.trial(exploit->source);
  if (!can_be_cloned(source)) return true;
  if (run_.suspended().contains(exploit->trial)) {
    out_.release(run_.trial(exploit->trial), std::nullopt);
    return false;
  }
  const Random random =
      random_for(settings().search_seed, SeedUse::mutation, index_of(exploit->trial))
          .stream(run_.trial(exploit->trial).sequence());
  exploring_ = true;
  out_.command(Explore{{exploit->trial, source.id, source.checkpoints.back().index},
                       std::move(exploit->fit_config),
                       random});
  return true;
}

void Admission::on(Explored explored) {
  exploring_ = false;
  const Trial& trial = run_.trial(explored.clone.trial);
  const Trial& source = run_.trial(explored.clone.source);
  if (trial.status != TrialStatus::paused || !can_be_cloned(source)) return;
  // Nothing has pinned the checkpoint during the fit, so a newer one may have replaced it.
  if (!source.keeps(explored.clone.checkpoint))
    explored.clone.checkpoint = source.checkpoints.back().index;
  if (explored.request != trial.request)
    out_.record(RequestChanged{trial.id, std::move(explored.request)});
  out_.record(std::move(explored.clone));
}

// The front end's scheduler chooses among trials that exist, so some are drawn before their turn.
void Admission::offer_choice() {
  const Request& request = settings().request;
  const bool may_fit =
      run_.running().empty() || request.empty() || run_.cluster().has_room(request);
  if (preparing_ || choosing_ || !may_fit || !below_concurrency_limit()) return;
  // A model would suggest worse configs for being asked early.
  const std::size_t ahead = settings().searcher.name == "random" ? kLookahead : 1;
  if (run_.pending().size() < ahead && run_.has_undrawn_trials() && !draw_again_at_) {
    draw();
  } else if (!declined() && !(run_.pending().empty() && run_.paused().empty())) {
    choosing_ = true;
    out_.command(AskChoice{});
  }
}

void Admission::on(const Chosen& chosen) {
  choosing_ = false;
  const std::uint64_t entries = run_.entry_count();
  const auto waits = [&](TrialId id) {
    return run_.pending().contains(id) || run_.paused().contains(id);
  };
  for (const TrialId id : chosen.to_stop) {
    if (waits(id) || run_.promoted().contains(id)) end_waiting_trial(id);
  }
  if (out_.ending()) return;
  // The scheduler can hold a paused trial back, but no slot idles while a new one could start.
  if (!chosen.to_run || !waits(*chosen.to_run) || !try_to_place(run_.trial(*chosen.to_run)))
    place_pending();
  if (run_.entry_count() == entries) declined_at_ = entries;
}

}  // namespace stretto
