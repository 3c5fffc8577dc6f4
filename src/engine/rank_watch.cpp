#include "engine/rank_watch.h"

#include <algorithm>

#include "core/limits.h"
#include "core/text.h"
#include "diagnose/findings.h"
#include "diagnose/ranks.h"

namespace stretto {
namespace {

// How often a gang is checked for a deadlock.
constexpr double kGangLookSeconds = 1;
constexpr double kInspectionSeconds = 5;
// A GPU's collectives only queue work, so a rank that is ahead may be busy with something else.
constexpr double kStuckOnGpuSeconds = 60;

}  // namespace

void RankWatch::on_launched(const Trial& trial) {
  Watched& watched = watched_.add(trial.id);
  watched.pace.last_heard = out_.now();
  if (trial.request.is_gang()) watched.gang = std::make_unique<Gang>(trial.granted().ranks);
}

std::size_t RankWatch::size(TrialId trial) const {
  const Gang* gang = watched_.at(trial).gang.get();
  return gang == nullptr ? 1 : gang->size();
}

std::size_t RankWatch::listeners(TrialId trial) const {
  const Gang* gang = watched_.at(trial).gang.get();
  return gang == nullptr || gang->is_added() ? 1 : gang->size();
}

void RankWatch::on_woken(TrialId trial) {
  watched_.at(trial).suspended = false;
  on_stall(trial, kNever);
}

bool RankWatch::hears(TrialId trial, std::uint32_t rank) const {
  const Gang* gang = watched_.at(trial).gang.get();
  return gang == nullptr ? rank == 0 : gang->hears(rank);
}

std::optional<ReportMessage> RankWatch::merge(const Trial& trial, ReportMessage sent) {
  Watched& watched = watched_.at(trial.id);
  if (!watched.gang || watched.gang->is_added()) return sent;
  auto whole = watched.gang->on_report(std::move(sent), out_.now());
  after_message(trial, watched);
  return whole;
}

std::optional<Ended> RankWatch::merge(const Trial& trial, Ended ended) {
  Watched& watched = watched_.at(trial.id);
  if (!watched.gang) return ended;
  auto whole = watched.gang->on_ended(std::move(ended), out_.now());
  if (!whole) after_message(trial, watched);
  return whole;
}

std::vector<std::uint32_t> RankWatch::savers(TrialId trial) const {
  const Gang* gang = watched_.at(trial).gang.get();
  return gang != nullptr ? gang->savers() : std::vector<std::uint32_t>();
}

void RankWatch::on(const Trial& trial, const Started& started) {
  Gang* gang = watched_.at(trial.id).gang.get();
  if (gang == nullptr) return;
  gang->on_started(started.rank);
  if (const auto due = gang->take_rendezvous()) out_.send(trial, *due);
}

void RankWatch::on(const Trial& trial, const Rendezvous& meeting) {
  Gang* gang = watched_.at(trial.id).gang.get();
  if (gang == nullptr) return;
  gang->on_rendezvous(meeting);
  if (const auto due = gang->take_rendezvous()) out_.send(trial, *due);
}

void RankWatch::on(const Trial& trial, Gather gather) {
  Watched& watched = watched_.at(trial.id);
  if (!watched.gang) return;
  if (auto whole = watched.gang->on_gather(std::move(gather), out_.now()))
    out_.send(trial, *std::move(whole));
  after_message(trial, watched);
}

void RankWatch::on(const Trial& trial, const AddRanks& added) {
  Watched& watched = watched_.at(trial.id);
  if (!watched.gang && added.world_size > 1 && added.world_size <= kMaxRanks)
    watched.gang = std::make_unique<Gang>(added.world_size, true);
}

void RankWatch::on(const Trial& trial, Returned returned, bool is_leaving) {
  Watched& watched = watched_.at(trial.id);
  if (!watched.gang) return;
  watched.gang->on_returned(returned.rank, std::move(returned.failure), out_.now());
  // Added ranks hear no verdict, so they would wait for rank 0 in their next collective.
  if (watched.gang->is_added() && returned.rank == 0 && is_leaving) out_.kill(trial);
  after_message(trial, watched);
}

void RankWatch::on(const Trial& trial, const CpuOversubscribed& oversubscribed) {
  // In a rank that trains, collectives and prefetching are meant to overlap with the work.
  const bool trains = !watched_.at(trial.id).stats.empty();
  const double allowed = trains ? (2 * trial.granted().each.quantity(kCpu)) + 1 : 0;
  if (oversubscribed.threads > allowed)
    out_.add_finding(too_many_threads(run_, trial, oversubscribed.threads));
}

void RankWatch::on(const Trial& trial, RankStats stats, bool has_reported) {
  Watched& watched = watched_.at(trial.id);
  const std::uint32_t rank = stats.rank;
  if (watched.gang) {
    watched.gang->on_collectives(rank, stats.collectives, out_.now());
    after_message(trial, watched);
  }
  if (rank >= watched.stats.size()) watched.stats.resize(rank + 1);
  watched.stats[rank] = std::move(stats);
  if (rank == 0) review_stats(trial, watched, has_reported);
}

void RankWatch::review_stats(const Trial& trial, const Watched& watched, bool has_reported) {
  for (Finding& finding : review_ranks(run_, trial, watched.stats, has_reported))
    out_.add_finding(std::move(finding));
}

void RankWatch::on_stall(TrialId trial, double seconds) {
  Watched& watched = watched_.at(trial);
  watched.pace.last_heard = std::min(watched.pace.last_heard + seconds, out_.now());
  if (watched.gang) watched.gang->on_stall(out_.now());
}

void RankWatch::on_ended(const Trial& trial) {
  const Watched& watched = watched_.at(trial.id);
  if (!watched.stats.empty()) {
    review_stats(trial, watched, true);
    RanksTimed timed{trial.id};
    for (const RankStats& stats : watched.stats) timed.ranks.push_back(stats.time);
    out_.record(std::move(timed));
  }
  watched_.erase(trial.id);
}

// The look for a deadlock is put off, because it visits every rank.
void RankWatch::after_message(const Trial& trial, Watched& watched) {
  if (out_.now() >= watched.gang->disband_at()) out_.kill(trial);
  if (watched.killed) return;
  const double look = std::min(watched.gang->disband_at(), out_.now() + kGangLookSeconds);
  if (look >= watched.gang_look_at) return;
  watched.gang_look_at = look;
  out_.reschedule(trial.id);
}

double RankWatch::next_look(TrialId trial, bool has_started) const {
  const Watched& watched = watched_.at(trial);
  if (!has_started || watched.suspended) return watched.gang_look_at;
  return std::min(watched.gang_look_at, silence_.next_look(watched.pace, out_.now()));
}

void RankWatch::look(const Trial& trial) {
  Watched& watched = watched_.at(trial.id);
  if (out_.now() >= watched.gang_look_at) look_at_gang(trial, watched);
  if (watched.suspended) return;
  if (const auto due = silence_.inspection_due(trial.attempt(), watched.pace, out_.now()))
    inspect(trial, watched, *due);
}

void RankWatch::look_at_gang(const Trial& trial, Watched& watched) {
  watched.gang_look_at = kNever;
  if (out_.now() >= watched.gang->disband_at()) out_.kill(trial);
  if (watched.killed) return;
  const auto suspected = watched.suspended ? std::nullopt : watched.gang->deadlock();
  watched.gang_look_at = suspected ? suspected->deadlock_at : watched.gang->disband_at();
  if (!suspected || out_.now() < suspected->deadlock_at) return;
  const bool has_gpus = trial.granted().each.units(kGpu) > 0;
  inspect(trial, watched, {trial.attempt(), suspected->certain || has_gpus});
  watched.gang_look_at = out_.now() + kInspectionSeconds;
}

void RankWatch::inspect(const Trial& trial, Watched& watched, const Inspect& request) {
  watched.inspections.clear();
  out_.send(trial, request);
}

void RankWatch::on(const Trial& trial, NodeId node, Inspection inspection) {
  Watched& watched = watched_.at(trial.id);
  if (watched.suspended) return;
  watched.inspections[node] = inspection;
  const auto has_answered = [&](const RankPlacement& rank) {
    return watched.inspections.contains(rank.node);
  };
  if (!std::ranges::all_of(trial.placement, has_answered)) return;
  for (const auto& [other, part] : std::exchange(watched.inspections, {})) {
    if (other == node) continue;
    inspection.cpus_used = std::max(inspection.cpus_used, part.cpus_used);
    inspection.stacks += part.stacks;
  }
  judge(trial, watched, std::move(inspection));
}

void RankWatch::judge(const Trial& trial, Watched& watched, Inspection inspection) {
  const double now = out_.now();
  const auto suspected = watched.gang && !watched.killed ? watched.gang->deadlock() : std::nullopt;
  // NCCL spins while it waits, so on GPUs only unchanging stacks show that the ranks are stuck.
  const auto is_stuck = [&] {
    if (trial.granted().each.units(kGpu) == 0) return inspection.blocked();
    return watched.gang->seconds_unchanged(inspection.stacks, now) >= kStuckOnGpuSeconds;
  };
  if (suspected && now >= suspected->deadlock_at && (suspected->certain || is_stuck())) {
    Finding finding =
        ranks_out_of_step(run_, trial, suspected->evidence, std::move(inspection.stacks), true);
    watched.gang->blame({.kind = FailureKind::collective,
                         .type = finding.code,
                         .message = format("{} {}", suspected->evidence, finding.fix)},
                        now);
    out_.add_finding(std::move(finding));
    return out_.kill(trial);
  }
  auto finding = silence_.judge(run_, inspection, watched.pace, now);
  if (!finding || trial.awaits_loan()) return;
  // An attempt's silence is reported once.
  if (std::exchange(watched.pace.not_before, kNever) == kNever) return;
  if (suspected) {
    const std::string evidence = format("{} Nothing has been reported for {}.", suspected->evidence,
                                        duration_text(now - watched.pace.last_heard));
    finding = ranks_out_of_step(run_, trial, evidence, finding->details, false);
  }
  if (run_.has_finding(finding->code, finding->subject))
    out_.record(Finding{.code = finding->code, .subject = finding->subject, .trials = {trial.id}});
  out_.add_finding(*std::move(finding));
}

}  // namespace stretto
