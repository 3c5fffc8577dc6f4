#include "engine/engine.h"

#include "core/overloaded.h"
#include "core/text.h"
#include "diagnose/program_fixes.h"
#include "space/sample.h"

namespace stretto {

Engine::Engine(Settings settings, EngineOptions options)
    : settings_(std::move(settings)),
      options_(std::move(options)),
      policies_(settings_),
      silence_(settings_.silence_s) {}

void Engine::start(double now) {
  now_ = now;
  slot_clock_ = SlotClock(now);
  record(RunStarted{settings_});
  if (settings_.time_budget_s)
    budget_ends_at_ = now + *settings_.time_budget_s - state().elapsed(now);
  for (const Trial& trial : state().trials()) restore(trial);
  // The driver may have died between writing a checkpoint's record and pruning.
  prune_checkpoints();
  if (policies_.rules_stop_run()) stop_run(Ending::stopper);
}

void Engine::restore(const Trial& trial) {
  if (settings_.training && trial.last) {
    before_refit_ = {trial.id, trial.is_final() ? trial.status : TrialStatus::pending,
                     trial.stop_reason};
    if (trial.status == TrialStatus::failed) before_refit_->failure = *trial.failure;
  }
  for (int changes = trial.status == TrialStatus::running ? 2 : 1; changes > 0; --changes) {
    if (auto change = change_on_restore(state(), trial, policies_.scheduler(), options_.resume))
      record(*std::move(change));
  }
  if (!trial.is_final() && !settings_.request.empty() && trial.request != settings_.request)
    record(RequestChanged{trial.id, settings_.request});
  if (settings_.training) {
    Random unused(0);
    Value config = sample(settings_.space, 0, unused);
    if (config != trial.config) record(Reconfigured{trial.id, std::move(config)});
  }
}

void Engine::handle(double now, Event event) {
  if (finished()) return;
  now_ = now;
  slot_clock_.advance(now);
  stale_ = true;
  std::visit(
      Overloaded{
          [&](Received& received) { on_message(received.node, std::move(received.message)); },
          [&](Prepared& prepared) { on_prepared(std::move(prepared.trial)); },
          [&](NotPrepared& answer) { on_not_prepared(answer.why); },
          [&](StopAnswer& answer) {
            if (Attempt* attempt = current(answer.sent.attempt)) {
              attempt->asked_for = std::move(answer.wanted);
              accept_report(std::move(answer.sent), *attempt, answer.stop);
            }
          },
          [&](VerdictAnswer& answer) { on_verdict(std::move(answer)); },
          [&](Chosen& chosen) { on_chosen(chosen); },
          [&](Explored& explored) { on_explored(std::move(explored)); },
          [&](StopRun& stop) { stop_run(stop.ending, std::move(stop.message)); },
          [&](NodeJoined& joined) { on_node_joined(std::move(joined)); },
          [&](NodesAwaited& awaited) { on_nodes_awaited(awaited); },
          [&](NodeLost& lost) { on_node_lost(lost); },
          [&](GpusOccupied& occupied) {
            for (const OccupiedGpu& gpu : occupied.gpus)
              follow(gpu_health_.on_occupied(occupied.node, gpu));
          },
          [&](CheckpointMissing& missing) { on_checkpoint_missing(missing.attempt); },
          [&](DriverStalled& stalled) { on_driver_stalled(stalled.seconds); },
          [&](Finding& finding) { add_finding({std::move(finding), {}}); },
      },
      event);
  size_the_rest();
}

void Engine::advance(double now) {
  if (finished()) return;
  now_ = now;
  slot_clock_.advance(now);
  stale_ = false;
  if (now >= budget_ends_at_ && (has_work() || !attempts_.empty())) stop_run(Ending::time_budget);
  while (!wakeups_.empty() && wakeups_.begin()->first <= now) on_wakeup(wakeups_.begin()->second);
  if (now >= draw_again_at_.value_or(kNever)) draw_again_at_.reset();
  if (!ending_) set_bad_nodes_aside();
  while (const auto advice = ending_ ? std::nullopt : gpu_health_.take_advice()) follow(*advice);
  if (!ending_) fill_slots();
  size_the_rest();
  slot_clock_.set_idle_reason(idle_reason());
  if (attempts_.empty() && (ending_ || (!preparing_ && !choosing_ && !has_work())))
    end_run(ending_.value_or(Ending::completed));
}

std::optional<Command> Engine::take_command() {
  if (commands_taken_ < commands_.size()) return std::move(commands_[commands_taken_++]);
  commands_.clear();
  commands_taken_ = 0;
  return std::nullopt;
}

double Engine::next_wakeup() const {
  if (stale_) return now_;
  return std::min({ending_ ? kNever : budget_ends_at_, draw_again_at_.value_or(kNever),
                   wakeups_.empty() ? kNever : wakeups_.begin()->first});
}

bool Engine::has_work() const {
  if (new_trials_wait()) return true;
  if (frontend_schedules()) return !state().paused().empty() && !declined();
  return policies_.scheduler().next_to_resume(demand()).has_value();
}

void Engine::record(Fact fact) {
  Entry entry{now_, std::move(fact)};
  NewFindings found;
  policies_.absorb(entry, found);
  health_.observe(entry);
  gpu_health_.observe(entry);
  commands_.emplace_back(std::move(entry));
  for (NewFinding& new_finding : found) add_finding(std::move(new_finding));
}

void Engine::change_status(StatusChanged change) {
  record(std::move(change));
  prune_checkpoints();
}

void Engine::add_finding(NewFinding new_finding) {
  Finding& finding = new_finding.finding;
  if (settings_.program() != nullptr) finding = for_programs(std::move(finding));
  if (!state().has_finding(finding.code, finding.subject)) record(finding);
  if (new_finding.ends_run)
    stop_run(*new_finding.ends_run, format("{} {}", finding.evidence, finding.fix));
}

void Engine::send(const Trial& trial, Message message) {
  const Placement& seats = trial.placement;
  for (std::size_t rank = 1; rank < seats.size(); ++rank) {
    if (seats[rank].node != seats[rank - 1].node)
      commands_.emplace_back(Send{seats[rank].node, message});
  }
  commands_.emplace_back(Send{trial.node(), std::move(message)});
}

// Trials may have spent all that time waiting for an answer, so it counts against none.
void Engine::on_driver_stalled(double seconds) {
  for (const TrialId id : state().running()) {
    Attempt* attempt = attempts_.find(id);
    if (attempt == nullptr) continue;
    attempt->timeout_at += seconds;
    attempt->grace_ends_at += seconds;
    attempt->pace.last_heard = std::min(attempt->pace.last_heard + seconds, now_);
    if (attempt->gang) attempt->gang->on_stall(now_);
    set_wakeup(id, *attempt);
  }
}

void Engine::stop_run(Ending ending, std::string message) {
  if (!ending_) {
    ending_ = ending;
    ending_message_ = std::move(message);
  }
  for (const TrialId id : state().running()) {
    Attempt* attempt = attempts_.find(id);
    // One that is already on its way out may finish saving, unless the user will not wait.
    if (attempt != nullptr &&
        (attempt->verdict == Verdict::proceed || ending == Ending::interrupted))
      kill(state().trial(id), *attempt);
  }
}

void Engine::end_run(Ending ending) {
  if (const auto reason = closing_reason(ending)) {
    for (const TrialSet& waiting : {state().pending(), state().paused()}) {
      for (const TrialId id : waiting) record(StatusChanged{id, TrialStatus::terminated, *reason});
    }
    prune_checkpoints();
    NewFindings found;
    policies_.review_finished_run(found);
    for (NewFinding& new_finding : found) add_finding(std::move(new_finding));
  }
  record(RunEnded{ending_.value_or(ending), ending_message_, slot_clock_.in_slots(slots_)});
}

}  // namespace stretto
