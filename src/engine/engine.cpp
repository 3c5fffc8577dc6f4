// The way into the engine, and the outbox through which its parts act.
#include "engine/engine.h"

#include "core/overloaded.h"
#include "core/text.h"
#include "diagnose/program_fixes.h"

namespace stretto {

Engine::Engine(Settings settings, EngineOptions options)
    : settings_(std::move(settings)), options_(std::move(options)) {}

void Engine::replay(const Entry& entry) {
  policies_.replay(entry);
  checkpoints_.observe(entry);
}

void Engine::read_time_budget() {
  budget_ends_at_ = now_ + run_.settings().time_budget_s.value_or(kNever) - run_.elapsed(now_);
}

void Engine::start(double now, std::vector<Instructed> waiting) {
  slot_clock_.advance(now_ = now);
  const bool had_completed = run_.ended() && run_.ended()->ending == Ending::completed;
  for (Instructed& waited : waiting) drop_overridden(waited, run_.settings(), settings_);
  record(RunStarted{settings_});
  read_time_budget();
  for (Instructed& waited : waiting) on_instructed(std::move(waited), false);
  defers_pruning_ = true;
  for (const Trial& trial : run_.trials())
    restorer_.restore(trial, policies_.scheduler(), options_.resume);
  steering_.enforce();
  defers_pruning_ = false;
  if (options_.most_trials) admission_.limit_trials(*options_.most_trials);
  checkpoints_.prune();
  // Nodes are started only if there is work, and a forecast may find some among the paused trials.
  if (auto task = had_completed ? std::nullopt : policies_.take_forecast_task())
    policies_.on_forecast(make_forecast(*std::move(task)));
  if (policies_.rules_stop_run()) stop_run(Ending::stopper, "");
}

void Engine::handle(double now, Event event) {
  if (finished()) return;
  slot_clock_.advance(now_ = now);
  stale_ = true;
  dispatch(std::move(event));
  catch_up();
}

void Engine::advance(double now) {
  if (finished()) return;
  slot_clock_.advance(now_ = now);
  stale_ = false;
  if (now >= budget_ends_at_ && (has_work() || !run_.running().empty()))
    stop_run(Ending::time_budget, "");
  // A report does not move its trial's wakeup, which would cost time on each, so one may be early.
  while (wakeups_.next_time() <= now) {
    const Trial& trial = run_.trial(wakeups_.next_trial());
    attempts_.enforce_deadline(trial);
    ranks_.look(trial);
    reschedule(trial.id);
  }
  if (now >= admission_.next_wakeup()) admission_.wake_searcher();
  nodes_.review();
  if (!ending_) {
    steering_.enforce();
    admission_.stop_beaten_trials();
    if (run_.cluster().any_up()) {
      if (auto task = policies_.take_forecast_task())
        command(Refit{std::make_shared<ForecastTask>(*std::move(task))});
      const std::vector<TrialId> resized = resizer_.stopped_trials();
      admission_.place_first(resized);
      resizer_.forget(resized);
      if (lender_.grant_loans()) admission_.fill_slots();
    }
  }
  catch_up();
  slot_clock_.set_idle_reason(admission_.idle_reason());
  const bool awaits_answer = admission_.awaits_answer() || policies_.awaits_forecast();
  if (!ending_ && !awaits_answer && run_.running().empty() && admission_.is_drained())
    stop_run(Ending::drained, "");
  if (!run_.running().empty() || (!ending_ && (awaits_answer || admission_.has_work()))) return;
  if (!ending_ && !run_.held().empty()) return steering_.on_only_held_trials();
  if (attempts_.empty()) return end_run();
  // The suspended trials end first, and nothing may be promoted meanwhile.
  if (!ending_) stop_run(Ending::completed, "");
}

void Engine::catch_up() {
  launch_unsized_trials();
  while (auto ended = attempts_.take_due_end()) {
    end_attempt(*std::move(ended));
    stale_ = true;
  }
}

std::optional<Command> Engine::take_command() {
  if (commands_taken_ < commands_.size()) return std::move(commands_[commands_taken_++]);
  commands_.clear();
  commands_taken_ = 0;
  return std::nullopt;
}

double Engine::next_wakeup() const {
  if (stale_) return now_;
  return std::min(
      {ending_ ? kNever : budget_ends_at_, admission_.next_wakeup(), wakeups_.next_time()});
}

void Engine::append(Fact fact) {
  Entry entry{now_, std::move(fact)};
  const NewFindings found = policies_.absorb(entry);
  checkpoints_.observe(entry);
  nodes_.observe(entry);
  steering_.observe(entry.fact);
  commands_.emplace_back(std::move(entry));
  add_findings(found);
}

// Some facts concern other parts than the one that records them.
void Engine::record(Fact fact) {
  const std::size_t position = commands_.size();
  append(std::move(fact));
  std::visit(Overloaded{
                 [&](const AttemptPlaced& placed) {
                   const Trial& trial = run_.trial(placed.trial);
                   if (placed.wakes) {
                     slot_clock_.hold(trial.id, trial.has_loan() ? Request{trial.allocation->each}
                                                                 : trial.request);
                     return wake(trial);
                   }
                   attempts_.add(trial);
                   if (resizer_.on_placed(trial)) launch(trial);
                 },
                 [&](const Allocated& loan) {
                   if (loan.cause != Allocated::Cause::loan || loan.placement.empty()) return;
                   ranks_.on_unblocked(loan.trial);
                   slot_clock_.hold(loan.trial, loan.request);
                 },
                 [&](const StatusChanged&) {
                   if (!defers_pruning_) checkpoints_.prune();
                 },
                 [&](const NodeJoined&) { slot_clock_.on_cluster_changed(); },
                 [&](const NodeLost& lost) {
                   slot_clock_.on_cluster_changed();
                   for (const TrialId id : run_.suspended_on(lost.node)) kill(run_.trial(id));
                   lender_.on_node_lost(lost.node);
                 },
                 [&](const GpuChanged&) { slot_clock_.on_cluster_changed(); },
                 [&](const Instructed& instructed) {
                   if (instructed.accepted<SetInstruction>() == nullptr) return;
                   read_time_budget();
                   admission_.on_settings_changed();
                   slot_clock_.on_cluster_changed();
                 },
                 [](const auto&) {},
             },
             std::get<Entry>(commands_[position]).fact);
}

void Engine::send(const Trial& trial, Message message) {
  const Placement& ranks = trial.placement;
  for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
    if (ranks[rank].node != ranks[rank - 1].node)
      commands_.emplace_back(Send{ranks[rank].node, message});
  }
  commands_.emplace_back(Send{trial.node(), std::move(message)});
}

Finding Engine::worded(Finding finding) const {
  finding = worded_for(settings_, std::move(finding));
  finding.fix = replaced(std::move(finding.fix), " FOLDER", " " + shell_line({options_.address}));
  return finding;
}

void Engine::add_finding(Finding finding) {
  const Finding* earlier = run_.finding(finding.code, finding.subject);
  if (earlier == nullptr) return append(worded(std::move(finding)));
  // The earlier one may have been found before any trial existed.
  if (earlier->trials.empty() && !finding.trials.empty())
    append(Finding{.code = finding.code, .subject = finding.subject, .trials = finding.trials});
}

void Engine::add_findings(const NewFindings& found) {
  for (const auto& [finding, ends_run] : found) {
    add_finding(finding);
    if (!ends_run) continue;
    const Finding said = worded(finding);
    stop_run(*ends_run, format("{} {}", said.evidence, said.fix));
  }
}

void Engine::kill(const Trial& trial) {
  // Only an attempt that has been launched can be killed.
  launch_unsized_trials();
  attempts_.kill(trial);
  ranks_.on_killed(trial.id);
}

void Engine::release(const Trial& trial, std::optional<StopReason> reason) {
  if (reason) suspender_.end_after_release(trial.id, *reason);
  if (!attempts_.is_releasing(trial.id)) attempts_.wake(trial, Verdict::pause);
}

void Engine::stop_run(Ending ending, std::string message) {
  if (!ending_) {
    ending_ = ending;
    ending_message_ = spell_settings(message, settings_.spelling());
  }
  for (const TrialId id : run_.running()) {
    const Trial& trial = run_.trial(id);
    // An attempt that is already leaving may finish saving, unless the user will not wait.
    if (attempts_.is_current(trial.attempt()) &&
        (!attempts_.is_leaving(id) || ending == Ending::interrupted))
      kill(trial);
  }
  for (const TrialId id : run_.suspended())
    closing_reason(ending) ? release(run_.trial(id), std::nullopt) : kill(run_.trial(id));
}

void Engine::reschedule(TrialId trial) {
  wakeups_.set(trial, std::min(attempts_.deadline(trial),
                               ranks_.next_look(trial, attempts_.has_started(trial))));
}

void Engine::end_run() {
  if (const auto reason = closing_reason(ending_.value_or(Ending::completed))) {
    for (const TrialSet& waiting : {run_.pending(), run_.paused(), run_.held()}) {
      for (const TrialId id : waiting) append(StatusChanged{id, TrialStatus::terminated, *reason});
    }
    checkpoints_.prune();
    add_findings(policies_.review_finished_run());
  }
  append(RunEnded{ending_.value_or(Ending::completed), ending_message_, slot_clock_.totals(),
                  suspender_.memory_use()});
}

}  // namespace stretto
