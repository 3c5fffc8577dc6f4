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
  const auto deadlock = attempt.gang->deadlock();
  if (!deadlock) return;
  attempt.gang_look_at = deadlock->deadlock_at;
  if (now_ < deadlock->deadlock_at) return;
  inspect(trial, attempt, {trial.attempt(), deadlock->certain || trial.held().units(kGpu) > 0});
  attempt.gang_look_at = now_ + kInspectionSeconds;
}

void Engine::inspect(const Trial& trial, Attempt& attempt, const Inspect& request) {
  attempt.inspections.clear();
  send(trial, request);
}

void Engine::on_inspection(NodeId node, Inspection inspection, Attempt& attempt) {
  const Trial& trial = state().trial(inspection.attempt.trial);
  attempt.inspections[node] = inspection;
  const auto has_answered = [&](const RankPlacement& seat) {
    return attempt.inspections.contains(seat.node);
  };
  if (!std::ranges::all_of(trial.placement, has_answered)) return;
  for (const auto& [other, part] : std::exchange(attempt.inspections, {})) {
    if (other == node) continue;
    inspection.cpus_used = std::max(inspection.cpus_used, part.cpus_used);
    inspection.stacks += part.stacks;
  }

  const auto deadlock = attempt.gang && !attempt.killed ? attempt.gang->deadlock() : std::nullopt;
  // NCCL spins while it waits. On CPUs, a busy rank may be ahead only by messages to a neighbour.
  const auto is_stuck = [&] {
    if (trial.held().units(kGpu) == 0) return inspection.blocked();
    return attempt.gang->seconds_unchanged(inspection.stacks, now_) >= kStuckOnGpuSeconds;
  };
  if (deadlock && now_ >= deadlock->deadlock_at && (deadlock->certain || is_stuck())) {
    Finding finding =
        ranks_out_of_step(state(), trial, deadlock->evidence, std::move(inspection.stacks), true);
    attempt.gang->blame({.kind = FailureKind::collective,
                         .type = finding.code,
                         .message = format("{} {}", deadlock->evidence, finding.fix)},
                        now_);
    add_finding({std::move(finding), {}});
    kill(trial, attempt);
  } else if (auto finding = silence_.judge(state(), inspection, attempt.pace, now_);
             finding && !trial.awaits_loan()) {
    if (std::exchange(attempt.pace.not_before, kNever) == kNever) return;
    if (deadlock) {
      const std::string evidence =
          format("{} Nothing has been reported for {}.", deadlock->evidence,
                 duration_text(now_ - attempt.pace.last_heard));
      finding = ranks_out_of_step(state(), trial, evidence, finding->details, false);
    }
    if (state().has_finding(finding->code, finding->subject))
      record(Finding{.code = finding->code, .subject = finding->subject, .trials = {trial.id}});
    add_finding({*std::move(finding), {}});
  }
}

void Engine::on_rank_stats(RankStats stats, Attempt& attempt) {
  const Trial& trial = state().trial(stats.attempt.trial);
  const std::uint32_t rank = stats.rank;
  if (rank >= kMaxRanks) return;
  if (attempt.gang) {
    attempt.gang->on_collectives(rank, stats.collectives, now_);
    watch_gang(trial, attempt);
  }
  // Lightning may have started ranks that we did not place.
  if (rank >= attempt.rank_stats.size()) attempt.rank_stats.resize(rank + 1);
  attempt.rank_stats[rank] = std::move(stats);
  if (rank == 0) review_rank_stats(trial, attempt, attempt.serial > 0);
}

void Engine::review_rank_stats(const Trial& trial, const Attempt& attempt, bool has_reported) {
  for (Finding& finding : review_ranks(state(), trial, attempt.rank_stats, has_reported))
    add_finding({std::move(finding), {}});
}

void Engine::record_rank_times(const Trial& trial, const Attempt& attempt) {
  if (attempt.rank_stats.empty()) return;
  RanksTimed timed{trial.id};
  for (const RankStats& stats : attempt.rank_stats) timed.ranks.push_back(stats.time);
  record(std::move(timed));
}

void Engine::on_rank_ended(Ended ended, Attempt& attempt) {
  const Trial& trial = state().trial(ended.attempt.trial);
  if (!attempt.gang) {
    on_ended(std::move(ended), attempt);
  } else if (auto whole = attempt.gang->on_ended(std::move(ended), now_)) {
    on_ended(*std::move(whole), attempt);
  } else {
    watch_gang(trial, attempt);
  }
}

}  // namespace stretto
