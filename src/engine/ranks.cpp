// The engine's handling of trials that have several processes.
#include "diagnose/ranks.h"

#include <algorithm>

#include "core/limits.h"
#include "core/text.h"
#include "engine/engine.h"

namespace stretto {
namespace {

// How often a gang is checked for a deadlock.
constexpr double kGangLookSeconds = 1;
constexpr double kInspectionSeconds = 5;
// A GPU's collectives only queue work, so a rank that is ahead may be busy with something else.
constexpr double kStuckOnGpuSeconds = 60;

}  // namespace

// Called whenever a rank has been heard. Looking is put off, since it visits every rank.
void Engine::watch_gang(const Trial& trial, Attempt& attempt) {
  if (now_ >= attempt.gang->disband_at()) kill(trial, attempt);
  if (attempt.killed) return;
  const double look = std::min(attempt.gang->disband_at(), now_ + kGangLookSeconds);
  if (look >= attempt.gang_look_at) return;
  attempt.gang_look_at = look;
  set_wakeup(trial.id, attempt);
}

void Engine::look_at_gang(const Trial& trial, Attempt& attempt) {
  attempt.gang_look_at = kNever;
  if (now_ >= attempt.gang->disband_at()) kill(trial, attempt);
  if (attempt.killed) return;
  attempt.gang_look_at = attempt.gang->disband_at();
  const auto standoff = attempt.gang->standoff();
  if (!standoff) return;
  attempt.gang_look_at = standoff->deadlock_at;
  if (now_ < standoff->deadlock_at) return;
  inspect(trial, attempt, {trial.attempt(), standoff->certain || trial.held().units(kGpu) > 0});
  attempt.gang_look_at = now_ + kInspectionSeconds;
}

void Engine::inspect(const Trial& trial, Attempt& attempt, const Inspect& request) {
  attempt.inspections.clear();
  send(trial, request);
}

void Engine::on_inspection(NodeId node, Inspection inspection, Attempt& attempt) {
  const Trial& trial = experiment().trial(inspection.attempt.trial);
  attempt.inspections[node] = inspection;
  const auto has_answered = [&](const Seat& seat) {
    return attempt.inspections.contains(seat.node);
  };
  if (!std::ranges::all_of(trial.placement, has_answered)) return;
  for (const auto& [other, part] : std::exchange(attempt.inspections, {})) {
    if (other == node) continue;
    inspection.cpus_used = std::max(inspection.cpus_used, part.cpus_used);
    inspection.stacks += part.stacks;
  }

  const auto standoff = attempt.gang && !attempt.killed ? attempt.gang->standoff() : std::nullopt;
  // NCCL spins while it waits. On CPUs, a busy rank may be ahead only by messages to a neighbour.
  const auto is_stuck = [&] {
    if (trial.held().units(kGpu) == 0) return inspection.blocked();
    return attempt.gang->seconds_unchanged(inspection.stacks, now_) >= kStuckOnGpuSeconds;
  };
  if (standoff && now_ >= standoff->deadlock_at && (standoff->certain || is_stuck())) {
    Finding finding = ranks_out_of_step(experiment(), trial, standoff->evidence,
                                        std::move(inspection.stacks), true);
    attempt.gang->blame({.kind = FailureKind::collective,
                         .type = finding.code,
                         .message = text("{} {}", standoff->evidence, finding.fix)},
                        now_);
    report({std::move(finding), {}});
    kill(trial, attempt);
  } else if (auto finding = silence_.judge(experiment(), inspection, attempt.pace, now_);
             finding && !trial.awaits_loan()) {
    if (std::exchange(attempt.pace.not_before, kNever) == kNever) return;
    if (standoff) {
      const std::string evidence = text("{} Nothing has been reported for {}.", standoff->evidence,
                                        duration_text(now_ - attempt.pace.last_heard));
      finding = ranks_out_of_step(experiment(), trial, evidence, finding->details, false);
    }
    if (experiment().has_finding(finding->code, finding->subject))
      record(Finding{.code = finding->code, .subject = finding->subject, .trials = {trial.id}});
    report({*std::move(finding), {}});
  }
}

void Engine::on_pulse(Pulse pulse, Attempt& attempt) {
  const Trial& trial = experiment().trial(pulse.attempt.trial);
  const std::uint32_t rank = pulse.rank;
  if (rank >= kMaxRanks) return;
  if (attempt.gang) {
    attempt.gang->on_collectives(rank, pulse.collectives, now_);
    watch_gang(trial, attempt);
  }
  // Lightning may have started ranks that we did not place.
  if (rank >= attempt.pulses.size()) attempt.pulses.resize(rank + 1);
  attempt.pulses[rank] = std::move(pulse);
  if (rank == 0) review_pulses(trial, attempt, attempt.serial > 0);
}

void Engine::review_pulses(const Trial& trial, const Attempt& attempt, bool settled) {
  for (Finding& finding : review_ranks(experiment(), trial, attempt.pulses, settled))
    report({std::move(finding), {}});
}

void Engine::record_rank_times(const Trial& trial, const Attempt& attempt) {
  if (attempt.pulses.empty()) return;
  RanksTimed timed{trial.id};
  for (const Pulse& pulse : attempt.pulses) timed.ranks.push_back(pulse.time);
  record(std::move(timed));
}

void Engine::on_rank_ended(Ended ended, Attempt& attempt) {
  const Trial& trial = experiment().trial(ended.attempt.trial);
  if (!attempt.gang) {
    on_ended(std::move(ended), attempt);
  } else if (auto whole = attempt.gang->on_ended(std::move(ended), now_)) {
    on_ended(*std::move(whole), attempt);
  } else {
    watch_gang(trial, attempt);
  }
}

}  // namespace stretto
