// The engine's handling of what running trials say and do.
#include <algorithm>

#include "core/overloaded.h"
#include "core/text.h"
#include "diagnose/findings.h"
#include "engine/engine.h"

namespace stretto {
namespace {

// How long a stopped function's `finally` blocks may take.
constexpr double kGraceSeconds = 5;

}  // namespace

Engine::Attempt* Engine::current(AttemptId id) {
  Attempt* attempt = attempts_.find(id.trial);
  return attempt != nullptr && state().trial(id.trial).attempts == id.number ? attempt : nullptr;
}

void Engine::on_message(NodeId node, Message message) {
  std::visit(
      [&]<typename Body>(Body& body) {
        if constexpr (requires { body.attempt; }) {
          Attempt* attempt = current(body.attempt);
          // A stale attempt has no say, and its node may not know yet that it should end it.
          if (attempt == nullptr) {
            if (std::is_same_v<Body, ReportMessage>)
              commands_.emplace_back(Send{node, Kill{body.attempt}});
            return;
          }
          Gang* gang = attempt->gang.get();
          if constexpr (requires { std::uint32_t{body.rank}; }) {
            if (gang != nullptr && !gang->hears(body.rank)) return;
          }
          const Trial& trial = state().trial(body.attempt.trial);
          Overloaded{
              [&](Started& started) { on_started(started, *attempt); },
              [&](ReportMessage& sent) { on_report(std::move(sent), *attempt); },
              [&](FinalCheckpoint& checkpoint) { on_final_checkpoint(checkpoint, *attempt); },
              [&](Ended& ended) { on_rank_ended(std::move(ended), *attempt); },
              [&](CpuOversubscribed& oversubscribed) {
                on_oversubscribed(oversubscribed, *attempt);
              },
              [&](Inspection& inspection) { on_inspection(node, std::move(inspection), *attempt); },
              [&](RankStats& stats) { on_rank_stats(std::move(stats), *attempt); },
              [&](Borrow& borrow) { on_borrow(borrow, *attempt); },
              [&](Rendezvous& meeting) {
                if (gang == nullptr) return;
                gang->on_rendezvous(meeting);
                if (const auto due = gang->take_rendezvous()) send(trial, *due);
              },
              [&](Gather& gather) {
                if (gang == nullptr) return;
                if (auto whole = gang->on_gather(std::move(gather), now_))
                  send(trial, *std::move(whole));
                watch_gang(trial, *attempt);
              },
              [&](Returned& returned) {
                if (gang == nullptr) return;
                gang->on_returned(returned.rank, std::move(returned.failure), now_);
                watch_gang(trial, *attempt);
              },
              [](auto&) {},
          }(body);
        }
      },
      message);
}

void Engine::on_started(const Started& started, Attempt& attempt) {
  if (attempt.gang) {
    attempt.gang->on_started(started.rank);
    if (const auto due = attempt.gang->take_rendezvous())
      send(state().trial(started.attempt.trial), *due);
  }
  if (attempt.started_at) return;
  attempt.started_at = attempt.pace.last_heard = now_;
  if (settings_.trial_timeout_s) {
    const KeptCheckpoint* resumed = state().trial(started.attempt.trial).resume_point();
    attempt.timeout_at =
        now_ + *settings_.trial_timeout_s - (resumed != nullptr ? resumed->total_seconds : 0);
  }
  set_wakeup(started.attempt.trial, attempt);
}

void Engine::on_oversubscribed(const CpuOversubscribed& oversubscribed, const Attempt& attempt) {
  const Trial& trial = state().trial(oversubscribed.attempt.trial);
  // A trainer watches its own workers. Collectives and prefetching are meant to overlap with work.
  const double allowed = attempt.rank_stats.empty() ? 0 : (2 * trial.held().quantity(kCpu)) + 1;
  if (attempt.lends.amounts.empty() && oversubscribed.threads > allowed)
    add_finding({too_many_threads(state(), trial, oversubscribed.threads), {}});
}

void Engine::on_report(ReportMessage sent, Attempt& attempt) {
  const Trial& trial = state().trial(sent.attempt.trial);
  if (attempt.gang) {
    auto whole = attempt.gang->on_report(std::move(sent), now_);
    watch_gang(trial, attempt);
    if (!whole) return;
    sent = *std::move(whole);
  }
  if (sent.serial != attempt.serial + 1 || attempt.verdict != Verdict::proceed) return;
  correct_if_started_over(trial, sent, attempt);
  if (before_refit_ && !sent.loads_checkpoints) return stop_run(Ending::started_afresh);
  before_refit_.reset();
  attempt.serial = sent.serial;
  sent.report.node = trial.node();
  silence_.on_step(attempt.pace, now_);
  if (options_.asks_stop) {
    commands_.emplace_back(AskStop{std::move(sent)});
  } else {
    accept_report(std::move(sent), attempt, false);
  }
}

void Engine::accept_report(ReportMessage sent, Attempt& attempt, bool stopped_by_frontend) {
  const Trial& trial = state().trial(sent.attempt.trial);
  const Decision decision = policies_.judge(trial, sent.report, stopped_by_frontend);
  if (frontend_schedules() && decision.verdict == Verdict::proceed) {
    commands_.emplace_back(AskVerdict{std::move(sent)});
  } else {
    commit_report(std::move(sent), attempt, decision);
  }
}

void Engine::commit_report(ReportMessage sent, Attempt& attempt, Decision decision) {
  const Trial& trial = state().trial(sent.attempt.trial);
  const Scheduler& scheduler = policies_.scheduler();
  Report& report = sent.report;
  if (sent.serial == 1 && trial.resume_point() != nullptr && !sent.loads_checkpoints) {
    add_finding({checkpoint_not_loaded(state(), trial), {}});
  }
  if (decision.wanted_to_pause && scheduler.pauses())
    add_finding({cannot_pause(state(), trial, sent.staged), {}});
  if (decision.yields && new_trials_wait()) decision.verdict = Verdict::pause;
  const bool asks_to_save = decision.wants_checkpoint && !sent.staged;
  attempt.may_save = !sent.staged || decision.verdict != Verdict::proceed;
  drop_superseded_checkpoints(trial, report.sequence);
  if (sent.staged) {
    report.checkpoint = trial.next_checkpoint;
    commands_.emplace_back(
        CommitCheckpoint{sent.attempt, trial.next_checkpoint,
                         attempt.gang ? attempt.gang->savers() : std::vector<std::uint32_t>()});
  }
  report.verdict = attempt.verdict = decision.verdict;
  report.stop_reason = decision.reason;
  Reply reply{sent.attempt, sent.serial, report.verdict, report.checkpoint, asks_to_save};
  if (report.can_pause) attempt.fallback.reset();
  record(Reported{trial.id, std::move(report)});
  // To the trial it is a pause. To the scheduler and the journal's report it is none.
  if (reply.verdict == Verdict::proceed && begin_resize(trial, attempt, sent)) {
    reply.verdict = attempt.verdict = Verdict::pause;
    attempt.may_save = true;
  }
  send(trial, reply);

  prune_checkpoints();
  if (reply.verdict != Verdict::proceed) {
    attempt.timeout_at = kNever;
    if (!sent.cleans_up) attempt.grace_ends_at = now_ + kGraceSeconds;
    set_wakeup(trial.id, attempt);
  }
  if (scheduler.clones() && !sent.loads_checkpoints)
    add_finding({cannot_clone(state(), trial), Ending::refused});
  if (policies_.rules_stop_run()) stop_run(Ending::stopper);
}

void Engine::on_final_checkpoint(const FinalCheckpoint& checkpoint, Attempt& attempt) {
  if (checkpoint.serial != attempt.serial + 1 || !std::exchange(attempt.may_save, false)) return;
  attempt.serial = checkpoint.serial;
  const Trial& trial = state().trial(checkpoint.attempt.trial);
  commands_.emplace_back(CommitCheckpoint{checkpoint.attempt, trial.next_checkpoint,
                                          std::vector<std::uint32_t>(attempt.gang ? 1 : 0)});
  record(CheckpointAdded{trial.id, trial.next_checkpoint});
  send(trial, Reply{checkpoint.attempt, checkpoint.serial, attempt.verdict});
  prune_checkpoints();
}

void Engine::on_ended(Ended ended, Attempt& attempt) {
  const Trial& trial = state().trial(ended.attempt.trial);
  const double seconds = now_ - attempt.started_at.value_or(now_);
  // A failure on a node that has been set aside is the node's.
  const auto is_down = [&](const RankPlacement& seat) {
    return !state().cluster().is_up(seat.node);
  };
  if (ended.failure && std::ranges::any_of(trial.placement, is_down))
    ended.failure->infrastructure = true;
  if (attempt.timed_out && !ended.busy_seconds && attempt.verdict == Verdict::proceed) {
    ended.failure = {
        .kind = FailureKind::timeout,
        .message = format("The trial timed out: it passed trial_timeout_s={:g} and was killed.",
                          settings_.trial_timeout_s.value_or(0))};
  }
  // The time from the last report to the return is a step too, and for some trials the only one.
  if (ended.busy_seconds && !ended.failure) silence_.on_step(attempt.pace, now_);
  const bool size_failed = ended.failure && blames_size(trial, attempt, *ended.failure);
  StatusChanged outcome = outcome_of(settings_, trial, ended, attempt.verdict, ending_);
  if (size_failed) {
    ended.failure->infrastructure = true;
    outcome = {.trial = trial.id, .failure = ended.failure, .size_failed = true};
  } else if (resizing_.contains(trial.id) && !ended.failure) {
    outcome = {trial.id, TrialStatus::pending};
  } else if (before_refit_ && ending_ == Ending::started_afresh) {
    outcome = *before_refit_;
  }
  if (before_refit_ && ended.busy_seconds && !ended.failure && !ending_ &&
      trial.config != trial.config_at(trial.sequence()))
    add_finding({nothing_trained(state(), trial), {}});
  if (attempt.missed_resize && trial.next_checkpoint == 0 && !ended.failure)
    add_finding({cannot_resize(state(), trial, true), {}});
  std::optional<Request> fallback = std::move(attempt.fallback);
  review_rank_stats(trial, attempt, true);
  record_rank_times(trial, attempt);
  slot_clock_.release(attempt.share, ended.busy_seconds.value_or(seconds));
  wakeups_.erase({attempt.wakeup, trial.id});
  attempts_.erase(trial.id);
  draw_again_at_.reset();

  change_status(std::move(outcome));
  finish_resize(trial, std::move(fallback), size_failed);
  if (ended.busy_seconds && !ended.failure && !ended.touched_gpu && trial.completed()) {
    if (auto finding = gpu_unused(state(), trial, seconds)) add_finding({*std::move(finding), {}});
  }
  if (ended.failure && ended.failure->kind == FailureKind::storage) {
    stop_run(Ending::storage, ended.failure->message);
  }
  if (trial.status == TrialStatus::failed && settings_.fail_fast) stop_run(Ending::fail_fast);
}

void Engine::kill(const Trial& trial, Attempt& attempt) {
  if (std::exchange(attempt.killed, true)) return;
  // Only a trial that has been launched can be killed.
  size_the_rest();
  send(trial, Kill{trial.attempt()});
  attempt.timeout_at = attempt.grace_ends_at = kNever;
}

void Engine::set_wakeup(TrialId trial, Attempt& attempt) {
  wakeups_.erase({attempt.wakeup, trial});
  attempt.wakeup = std::min({attempt.timeout_at, attempt.grace_ends_at, attempt.gang_look_at,
                             attempt.started_at ? silence_.next_look(attempt.pace, now_) : kNever});
  if (attempt.wakeup != kNever) wakeups_.emplace(attempt.wakeup, trial);
}

// A report does not move the wakeup, which would cost on every one, so it may come early.
void Engine::on_wakeup(TrialId id) {
  const Trial& trial = state().trial(id);
  Attempt& attempt = attempts_.at(id);
  attempt.timed_out = attempt.timed_out || now_ >= attempt.timeout_at;
  if (now_ >= std::min(attempt.timeout_at, attempt.grace_ends_at)) {
    attempt.timeout_at = attempt.grace_ends_at = kNever;
    kill(trial, attempt);
  }
  if (now_ >= attempt.gang_look_at) look_at_gang(trial, attempt);
  if (const auto due = silence_.inspection_due(trial.attempt(), attempt.pace, now_))
    inspect(trial, attempt, *due);
  set_wakeup(id, attempt);
}

}  // namespace stretto
