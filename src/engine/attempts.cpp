#include "engine/attempts.h"

#include <algorithm>

#include "core/limits.h"
#include "core/text.h"
#include "engine/launch_orders.h"

namespace stretto {
namespace {

AttemptEvent event_for(Verdict verdict) {
  if (verdict == Verdict::proceed) return AttemptEvent::proceed;
  return verdict == Verdict::stop ? AttemptEvent::stop : AttemptEvent::pause;
}

Promise promise_of(const RunState& run, const Trial& trial) {
  return {trial.best.sequence == 0 ? -kNever : run.objective().score(trial.best.value),
          trial.sequence()};
}

}  // namespace

Verdict Attempts::Attempt::verdict() const {
  switch (life.state()) {
    case AttemptState::stopping: return Verdict::stop;
    case AttemptState::pausing:
    case AttemptState::suspending:
    case AttemptState::suspended:
    case AttemptState::releasing: return Verdict::pause;
    case AttemptState::resizing: return Verdict::resize;
    default: return Verdict::proceed;
  }
}

bool Attempts::is_current(AttemptId id) const {
  return attempts_.find(id.trial) != nullptr && run_.trial(id.trial).attempts == id.number;
}

bool Attempts::is_leaving(TrialId trial) const {
  return attempts_.at(trial).verdict() != Verdict::proceed;
}

bool Attempts::is_suspending(TrialId trial) const {
  return attempts_.at(trial).life.state() == AttemptState::suspending && !was_killed(trial);
}

bool Attempts::is_releasing(TrialId trial) const {
  return attempts_.at(trial).life.state() == AttemptState::releasing || was_killed(trial);
}

void Attempts::begin(const Trial& trial) {
  if (trial.resume_point() == nullptr) return launch(trial);
  attempts_.at(trial.id).life.apply(AttemptEvent::fetch, out_.now());
  out_.command(FetchCheckpoint{trial.attempt(), resume_path(run_, trial, folder_)});
}

bool Attempts::awaits_fetch(AttemptId id) const {
  return is_current(id) && !was_killed(id.trial) &&
         attempts_.at(id.trial).life.state() == AttemptState::fetching;
}

void Attempts::launch(const Trial& trial) {
  attempts_.at(trial.id).life.apply(AttemptEvent::launch, out_.now());
  for (Launch& order : launch_orders(run_, trial, folder_)) {
    const NodeId node = trial.placement[order.rank.index].node;
    out_.command(Send{node, std::move(order)});
  }
}

void Attempts::on_started(const Trial& trial) {
  Attempt& attempt = attempts_.at(trial.id);
  const double now = out_.now();
  if (attempt.life.state() == AttemptState::starting) attempt.life.apply(AttemptEvent::start, now);
  attempt.started_at = now;
  if (const auto& timeout = run_.settings().trial_timeout_s) {
    const KeptCheckpoint* resumed = trial.resume_point();
    attempt.timeout_at = now + *timeout - (resumed != nullptr ? resumed->total_seconds : 0);
  }
  out_.reschedule(trial.id);
}

bool Attempts::expects(const ReportMessage& sent) const {
  const Attempt& attempt = attempts_.at(sent.attempt.trial);
  const AttemptState state = attempt.life.state();
  return sent.serial == attempt.serial + 1 && !attempt.uncommitted &&
         (state == AttemptState::running || state == AttemptState::starting);
}

void Attempts::on_report(const ReportMessage& sent) {
  Attempt& attempt = attempts_.at(sent.attempt.trial);
  attempt.life.apply(AttemptEvent::report, out_.now());
  attempt.serial = sent.serial;
}

void Attempts::commit_checkpoint(const Trial& trial, Message held,
                                 std::vector<std::uint32_t> savers) {
  attempts_.at(trial.id).uncommitted = std::make_unique<Message>(std::move(held));
  out_.command(CommitCheckpoint{trial.attempt(), trial.next_checkpoint, std::move(savers)});
}

Message Attempts::take_committed(TrialId trial) {
  return std::move(*std::exchange(attempts_.at(trial).uncommitted, nullptr));
}

Reply Attempts::record_report(ReportMessage& sent, Decision decision) {
  const Trial& trial = run_.trial(sent.attempt.trial);
  Attempt& attempt = attempts_.at(trial.id);
  const bool suspends = decision.verdict == Verdict::pause && sent.report.can_suspend;
  attempt.life.apply(suspends ? AttemptEvent::suspend : event_for(decision.verdict), out_.now());
  attempt.may_save = !sent.staged || decision.verdict != Verdict::proceed;
  Report& report = sent.report;
  if (sent.staged) report.checkpoint = trial.next_checkpoint;
  report.verdict = decision.verdict;
  report.stop_reason = decision.reason;
  report.forecast = decision.forecast;
  Reply reply{sent.attempt, sent.serial, report.verdict, report.checkpoint,
              decision.wants_checkpoint && !sent.staged};
  out_.record(Reported{trial.id, std::move(report)});
  if (suspends) reply.suspends = promise_of(run_, trial);
  return reply;
}

void Attempts::stop_for_resize(Reply& reply) {
  Attempt& attempt = attempts_.at(reply.attempt.trial);
  attempt.life.apply(AttemptEvent::resize, out_.now());
  attempt.may_save = true;
  reply.verdict = attempt.verdict();
}

void Attempts::answer(const Reply& reply, bool cleans_up) {
  const TrialId trial = reply.attempt.trial;
  out_.send(run_.trial(trial), reply);
  if (reply.verdict == Verdict::proceed) return;
  Attempt& attempt = attempts_.at(trial);
  attempt.suspended_at = out_.now();
  attempt.suspended_timeout_at = std::exchange(attempt.timeout_at, kNever);
  attempt.cleans_up = cleans_up;
  give_grace(attempt);
  out_.reschedule(trial);
}

void Attempts::give_grace(Attempt& attempt) const {
  attempt.grace_ends_at = attempt.cleans_up ? kNever : out_.now() + kStopGraceSeconds;
}

void Attempts::on_suspended(TrialId trial) {
  Attempt& attempt = attempts_.at(trial);
  attempt.life.apply(AttemptEvent::wait, out_.now());
  attempt.grace_ends_at = kNever;
}

// The agent times a release itself, since it lets only a few end at once.
void Attempts::wake(const Trial& trial, Verdict verdict) {
  Attempt& attempt = attempts_.at(trial.id);
  attempt.life.apply(event_for(verdict), out_.now());
  if (attempt.life.state() == AttemptState::pausing) give_grace(attempt);
  if (verdict == Verdict::proceed) {
    const double waited = out_.now() - attempt.suspended_at;
    attempt.timeout_at = attempt.suspended_timeout_at + waited;
    attempt.grace_ends_at = kNever;
    if (attempt.started_at) *attempt.started_at += waited;
  }
  out_.send(trial, Wake{trial.attempt(), verdict});
}

void Attempts::on_final_checkpoint(const FinalCheckpoint& checkpoint, bool is_gang) {
  Attempt& attempt = attempts_.at(checkpoint.attempt.trial);
  if (checkpoint.serial != attempt.serial + 1 || attempt.is_recording() ||
      !std::exchange(attempt.may_save, false))
    return;
  attempt.serial = checkpoint.serial;
  // In a gang, rank 0 saves it.
  commit_checkpoint(run_.trial(checkpoint.attempt.trial), checkpoint,
                    std::vector<std::uint32_t>(is_gang ? 1 : 0));
}

void Attempts::record_final_checkpoint(const FinalCheckpoint& checkpoint) {
  const Trial& trial = run_.trial(checkpoint.attempt.trial);
  out_.record(CheckpointAdded{trial.id, trial.next_checkpoint});
  out_.send(trial, Reply{checkpoint.attempt, checkpoint.serial, attempts_.at(trial.id).verdict()});
}

void Attempts::kill(const Trial& trial) {
  Attempt& attempt = attempts_.at(trial.id);
  if (std::exchange(attempt.killed, true)) return;
  attempt.life.apply(AttemptEvent::kill, out_.now());
  if (attempt.life.state() == AttemptState::fetching) {
    postponed_.try_emplace(trial.id, Ended{trial.attempt()});
  } else {
    out_.send(trial, Kill{trial.attempt()});
  }
  attempt.timeout_at = attempt.grace_ends_at = kNever;
}

double Attempts::deadline(TrialId trial) const {
  const Attempt& attempt = attempts_.at(trial);
  return std::min(attempt.timeout_at, attempt.grace_ends_at);
}

void Attempts::enforce_deadline(const Trial& trial) {
  if (out_.now() < deadline(trial.id)) return;
  Attempt& attempt = attempts_.at(trial.id);
  attempt.timed_out = attempt.timed_out || out_.now() >= attempt.timeout_at;
  attempt.timeout_at = attempt.grace_ends_at = kNever;
  out_.kill(trial);
}

void Attempts::on_stall(TrialId trial, double seconds) {
  Attempt& attempt = attempts_.at(trial);
  attempt.timeout_at += seconds;
  attempt.grace_ends_at += seconds;
}

bool Attempts::postpones(const Ended& ended) {
  if (!attempts_.at(ended.attempt.trial).is_recording()) return false;
  postponed_.try_emplace(ended.attempt.trial, ended);
  return true;
}

std::optional<Ended> Attempts::take_due_end() {
  const auto due = std::ranges::find_if(
      postponed_, [&](const auto& it) { return !attempts_.at(it.first).is_recording(); });
  if (due == postponed_.end()) return std::nullopt;
  return std::move(postponed_.extract(due).mapped());
}

Attempts::End Attempts::end(Ended& ended) {
  const Trial& trial = run_.trial(ended.attempt.trial);
  Attempt& attempt = attempts_.at(trial.id);
  const double worked_until = trial.suspension ? attempt.suspended_at : out_.now();
  const End end{attempt.verdict(), worked_until - attempt.started_at.value_or(worked_until)};
  attempt.life.apply(AttemptEvent::end, out_.now());
  // A failure on a node that has been set aside is the node's, and not the trial's.
  if (ended.failure && !run_.cluster().are_all_up(trial.placement))
    ended.failure->infrastructure = true;
  if (attempt.timed_out && !ended.busy_seconds && end.verdict == Verdict::proceed) {
    ended.failure = {.kind = FailureKind::timeout,
                     .message = format("The trial timed out: it passed {}={:g} and was killed.",
                                       run_.settings().name_of("trial_timeout_s"),
                                       run_.settings().trial_timeout_s.value_or(0))};
  }
  attempts_.erase(trial.id);
  postponed_.erase(trial.id);
  return end;
}

}  // namespace stretto
