// Which of the engine's parts each event and each message goes to.
#include "core/overloaded.h"
#include "diagnose/findings.h"
#include "engine/definitions.h"
#include "engine/engine.h"

namespace stretto {

void Engine::dispatch(Event event) {
  std::visit(Overloaded{
                 [&](Received& received) { dispatch(received.node, std::move(received.message)); },
                 [&](StopAnswer& answer) {
                   if (!attempts_.is_current(answer.sent.attempt)) return;
                   resizer_.on_asked(answer.sent.attempt.trial, std::move(answer.wanted));
                   judge_report(std::move(answer.sent), answer.stop);
                 },
                 [&](VerdictAnswer& answer) {
                   if (!attempts_.is_current(answer.sent.attempt)) return;
                   const Decision decision = decision_for(answer.verdict, answer.sent.report);
                   commit_report(std::move(answer.sent), decision);
                 },
                 [&](CheckpointFetched& fetched) {
                   if (!attempts_.awaits_fetch(fetched.attempt)) return;
                   const Trial& trial = run_.trial(fetched.attempt.trial);
                   if (fetched.found) return attempts_.launch(trial);
                   checkpoints_.on_missing(trial);
                   end_attempt({fetched.attempt});
                 },
                 [&](CheckpointCommitted& committed) {
                   Message held = attempts_.take_committed(committed.attempt.trial);
                   if (auto* sent = std::get_if<ReportMessage>(&held))
                     return ask_about(std::move(*sent));
                   attempts_.record_final_checkpoint(std::get<FinalCheckpoint>(held));
                   checkpoints_.prune();
                 },
                 [&](Instructed& instructed) { on_instructed(std::move(instructed), true); },
                 [&](DriverStalled& stalled) {
                   for (const TrialId id : run_.running()) {
                     if (!attempts_.is_current(run_.trial(id).attempt())) continue;
                     attempts_.on_stall(id, stalled.seconds);
                     ranks_.on_stall(id, stalled.seconds);
                     reschedule(id);
                   }
                 },
                 [&](Forecasted& answer) { policies_.on_forecast(std::move(*answer.forecast)); },
                 [&](StopRun& stop) {
                   if (stop.ending == Ending::drained) return admission_.limit_trials(0);
                   stop_run(stop.ending, std::move(stop.message));
                 },
                 [&](NodeJoined& joined) { record(std::move(joined)); },
                 [&](NodeLost& lost) { on_node_lost(lost); },
                 [&](GpusOccupied& occupied) { nodes_.on(occupied); },
                 [&](Finding& finding) { add_finding(std::move(finding)); },
                 [&](auto& answer) { admission_.on(std::move(answer)); },
             },
             event);
}

void Engine::dispatch(NodeId node, Message message) {
  const auto dispatch_to = [&](const Trial& trial, auto& any_body) {
    Overloaded{
        [&](Started& started) {
          ranks_.on(trial, started);
          if (attempts_.has_started(trial.id)) return;
          ranks_.on_unblocked(trial.id);
          attempts_.on_started(trial);
        },
        [&](ReportMessage& sent) { on_report(trial, std::move(sent)); },
        [&](FinalCheckpoint& checkpoint) {
          attempts_.on_final_checkpoint(checkpoint, trial.request.is_gang());
        },
        [&](Ended& ended) {
          auto whole = ranks_.merge(trial, std::move(ended));
          if (whole && !attempts_.postpones(*whole)) end_attempt(*std::move(whole));
        },
        [&](Define& define) {
          define.said.trial = trial.id;
          if (settings_.defined_by_trials) record(as_fact(run_, std::move(define.said)));
        },
        [&](Borrow& borrow) { lender_.on_borrow(trial, borrow.request); },
        [&](StartAgent& asked) { lender_.on(asked); },
        [&](CpuOversubscribed& oversubscribed) {
          // A trainer that the trial has started watches its own workers.
          if (!lender_.has_borrowed(trial.id)) ranks_.on(trial, oversubscribed);
        },
        [&](Inspection& inspection) { ranks_.on(trial, node, std::move(inspection)); },
        [&](RankStats& stats) {
          ranks_.on(trial, std::move(stats), attempts_.has_reported(trial.id));
        },
        [&](Rendezvous& meeting) { ranks_.on(trial, meeting); },
        [&](Gather& gather) { ranks_.on(trial, std::move(gather)); },
        [&](Suspended& suspended) { on_suspended(trial, suspended); },
        [&](Evicted& evicted) { on_evicted(trial, evicted); },
        [&](SetUpProfile& profile) { set_up_.on(std::move(profile)); },
        [&](AddRanks& added) { ranks_.on(trial, added); },
        [&](Returned& returned) {
          ranks_.on(trial, std::move(returned), attempts_.is_leaving(trial.id));
        },
        [](auto&) {},
    }(any_body);
  };
  std::visit(
      [&]<typename Body>(Body& body) {
        if constexpr (requires { body.attempt; }) {
          if (!attempts_.is_current(body.attempt)) {
            // The node may not know yet that it should end this attempt.
            if (std::is_same_v<Body, ReportMessage>) command(Send{node, Kill{body.attempt}});
            return;
          }
          if constexpr (requires { std::uint32_t{body.rank}; }) {
            if (!ranks_.hears(body.attempt.trial, body.rank)) return;
          }
          dispatch_to(run_.trial(body.attempt.trial), body);
        } else if constexpr (requires { suspender_.on(node, body); }) {
          suspender_.on(node, body);
        } else if constexpr (requires { finding_for(run_, body); }) {
          add_finding(finding_for(run_, body));
        }
      },
      message);
}

void Engine::on_instructed(Instructed instructed, bool is_live) {
  const bool stops_run = std::holds_alternative<StopInstruction>(instructed.instruction);
  // What comes while the run is ending stays in the inbox, for the next resume. So it does when the
  // driver has found nothing to do, and has started no nodes.
  const bool is_over = ending_ || (is_live && !run_.cluster().any_up() && !has_work());
  if (run_.receipt_for(instructed.id) != nullptr || (is_over && !stops_run)) return;
  steering_.on(std::move(instructed), is_live);
  if (stops_run) stop_run(Ending::interrupted, "");
}

void Engine::on_node_lost(const NodeLost& lost) {
  // The node may have been set aside already.
  if (run_.cluster().is_up(lost.node)) append(lost);
  std::vector<TrialId> trials = run_.running_on(lost.node);
  std::ranges::copy(run_.suspended_on(lost.node), std::back_inserter(trials));
  for (const TrialId id : trials) {
    const Trial& trial = run_.trial(id);
    const AttemptId attempt = trial.attempt();
    for (std::uint32_t rank = 0; attempts_.is_current(attempt) && rank < ranks_.size(id); ++rank) {
      // The ranks that a lone process has added are on its node.
      if (trial.placement[trial.request.is_gang() ? rank : 0].node != lost.node) continue;
      Ended ended{.attempt = trial.attempt(), .rank = rank};
      if (!attempts_.was_killed(id))
        ended.failure = {
            .kind = FailureKind::node_lost, .message = lost.cause, .infrastructure = true};
      dispatch(lost.node, std::move(ended));
    }
  }
  lender_.on_node_lost(lost.node);
  slot_clock_.on_cluster_changed();
}

void Engine::launch(const Trial& trial) {
  const auto* measured = policies_.measurements().find(trial.id);
  slot_clock_.hold(trial.id, trial.request,
                   measured == nullptr ? 1 : 1.0 * measured->size / trial.request.least_size());
  ranks_.on_launched(trial);
  attempts_.begin(trial);
}

void Engine::launch_unsized_trials() {
  while (resizer_.has_unsized_trials()) launch(resizer_.size_next(rivals()));
}

void Engine::on_report(const Trial& trial, ReportMessage part) {
  auto sent = ranks_.merge(trial, std::move(part));
  if (!sent || !attempts_.expects(*sent)) return;
  checkpoints_.correct_if_started_over(trial, *sent);
  if (!restorer_.accepts(*sent)) return;
  attempts_.on_report(*sent);
  ranks_.on_step(trial.id);
  sent->report.node = trial.node();
  sent->report.can_suspend = suspender_.may_suspend(trial, *sent);
  sent->report.violation = run_.violation_of(trial, sent->report);
  if (!sent->staged) return ask_about(*std::move(sent));
  attempts_.commit_checkpoint(trial, *std::move(sent), ranks_.savers(trial.id));
}

void Engine::ask_about(ReportMessage sent) {
  if (options_.asks_stop) return command(AskStop{std::move(sent)});
  judge_report(std::move(sent), false);
}

void Engine::judge_report(ReportMessage sent, bool stopped_by_frontend) {
  const Decision decision =
      policies_.judge(run_.trial(sent.attempt.trial), sent.report, stopped_by_frontend);
  if (policies_.frontend_schedules() && decision.verdict == Verdict::proceed)
    return command(AskVerdict{std::move(sent)});
  commit_report(std::move(sent), decision);
}

void Engine::commit_report(ReportMessage sent, Decision decision) {
  const Trial& trial = run_.trial(sent.attempt.trial);
  if (decision.yields && admission_.new_trials_wait()) decision.verdict = Verdict::pause;
  steering_.overrule(trial, sent.report, decision);
  const bool advises_stop = settings_.defined_by_trials && decision.reason == StopReason::scheduler;
  if (advises_stop) decision = {.forecast = decision.forecast};
  checkpoints_.review(trial, sent, decision);
  if (sent.report.can_pause) resizer_.on_saved(trial.id);
  Reply reply = attempts_.record_report(sent, decision);
  reply.advises_stop = advises_stop;
  if (reply.verdict == Verdict::proceed && resizer_.may_resize(trial) &&
      !attempts_.was_killed(trial.id) && resizer_.begin(trial, sent, rivals()))
    attempts_.stop_for_resize(reply);
  if (reply.suspends) suspender_.on_ordered(trial.id, reply.serial, ranks_.listeners(trial.id));
  attempts_.answer(reply, sent.cleans_up);
  if (auto finding = set_up_.take_finding()) add_finding(*std::move(finding));
  checkpoints_.prune();
  if (policies_.scheduler_clones() && !sent.loads_checkpoints)
    add_findings({{cannot_clone(run_, trial), Ending::refused}});
  if (policies_.rules_stop_run()) stop_run(Ending::stopper, "");
}

void Engine::on_suspended(const Trial& trial, const Suspended& suspended) {
  if (!attempts_.is_suspending(trial.id)) return;
  const auto waits = suspender_.on(trial, suspended);
  if (!waits) return;
  if (!*waits) {
    if (!trial.last || !trial.last->can_pause) return ending_ ? kill(trial) : wake(trial);
    attempts_.wake(trial, Verdict::pause);
    return reschedule(trial.id);
  }
  attempts_.on_suspended(trial.id);
  ranks_.on_suspended(trial.id);
  slot_clock_.suspend(trial.id);
  reschedule(trial.id);
  admission_.wake_searcher();
  record(StatusChanged{.trial = trial.id, .status = status_after_pause(trial), .suspended = true});
  if (ending_ || !run_.cluster().are_all_up(trial.placement)) release(trial, std::nullopt);
}

void Engine::on_evicted(const Trial& trial, const Evicted& evicted) {
  // An eviction may cross a promotion, or come before all of a gang's ranks wait.
  if (!trial.suspension) {
    suspender_.on_evicted(trial, evicted);
    return kill(trial);
  }
  if (!attempts_.is_releasing(trial.id)) suspender_.on_evicted(trial, evicted);
  release(trial, std::nullopt);
}

void Engine::wake(const Trial& trial) {
  attempts_.wake(trial, Verdict::proceed);
  ranks_.on_woken(trial.id);
  reschedule(trial.id);
}

void Engine::forget_attempt(const Trial& trial, double busy_seconds) {
  ranks_.on_ended(trial);
  lender_.on_ended(trial);
  checkpoints_.on_ended(trial.id);
  slot_clock_.release(trial.id, busy_seconds);
  wakeups_.set(trial.id, kNever);
  admission_.wake_searcher();
}

void Engine::end_attempt(Ended ended) {
  const Trial& trial = run_.trial(ended.attempt.trial);
  // An evicted trial returns because it is told to, and has not done its work.
  if (!trial.suspension && suspender_.is_evicted(trial.id)) ended = {ended.attempt};
  const Attempts::End end = attempts_.end(ended);
  if (trial.suspension) {
    forget_attempt(trial, ended.busy_seconds.value_or(end.seconds));
    suspender_.on_released(trial, ended);
    return resizer_.on_ended(trial, false);
  }
  suspender_.on_ended(trial.id);
  const bool returned = ended.busy_seconds && !ended.failure;
  // The time from the last report to the return is a step too, and for some trials the only one.
  if (returned) ranks_.on_step(trial.id);
  const auto as_found = restorer_.outcome_of(trial, ended);
  auto outcome = resizer_.outcome_of(trial, ended);
  if (!outcome) outcome = as_found;
  if (!outcome) outcome = outcome_of(settings_, trial, ended, end.verdict, ending_);
  if (trial.order == Order::stop && outcome->status != TrialStatus::terminated)
    outcome = {trial.id, TrialStatus::terminated, StopReason::user};
  const bool size_failed = outcome->size_failed;

  forget_attempt(trial, ended.busy_seconds.value_or(end.seconds));
  record(*std::move(outcome));
  resizer_.on_ended(trial, size_failed);

  if (returned && !ended.touched_gpu && trial.completed()) {
    if (auto finding = gpu_unused(run_, trial, end.seconds)) add_finding(*std::move(finding));
  }
  if (ended.failure && ended.failure->kind == FailureKind::storage)
    stop_run(Ending::storage, ended.failure->message);
  if (trial.status == TrialStatus::failed && settings_.fail_fast && !trial.was_caught())
    stop_run(Ending::fail_fast, "");
}

}  // namespace stretto
