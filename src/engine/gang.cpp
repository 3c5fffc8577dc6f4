#include "engine/gang.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.h"
#include "diagnose/ranks.h"

namespace stretto {
namespace {

// A rank's death reaches its peers sooner than it reaches us.
constexpr double kSecondsForFirstCause = 1;
// Each rank sends its count of collectives several times in this long, so none is merely stale.
constexpr double kDeadlockSeconds = 3;
// How long added ranks may go on after rank 0 has returned.
constexpr double kSecondsToFollow = 5;

std::string sentence(const std::vector<std::uint32_t>& ranks, std::string_view of_one,
                     std::string_view of_several) {
  return format("{} {}.", ranks_text(ranks), ranks.size() == 1 ? of_one : of_several);
}

}  // namespace

std::optional<Rendezvous> Gang::take_rendezvous() {
  if (met_ || !meeting_ || !std::ranges::all_of(members_, &Member::started)) return std::nullopt;
  met_ = true;
  return meeting_;
}

std::optional<ReportMessage> Gang::on_report(ReportMessage sent, double now) {
  Member& member = members_[sent.rank];
  if (sent.serial != reports_ + 1 || member.reports != reports_) return std::nullopt;
  ++member.reports;
  if (sent.alone) {
    for (Member& other : members_) other.reports = reports_ + 1;
    reporters_ = members_.size() - 1;
  }
  next_savers_.add(sent);
  moved_at_ = now;
  if (sent.rank == 0) next_report_ = std::move(sent);
  if (++reporters_ < members_.size()) return std::nullopt;

  ++reports_;
  reporters_ = 0;
  savers_ = next_savers_.take();
  ReportMessage whole = std::exchange(next_report_, {});
  whole.staged = !savers_.empty();
  whole.report.can_pause = whole.staged && whole.loads_checkpoints;
  return whole;
}

std::optional<Gather> Gang::on_gather(Gather gather, double now) {
  if (std::exchange(members_[gather.rank].gathering, true)) return std::nullopt;
  moved_at_ = now;
  if (gather.rank == 0) next_gather_ = std::move(gather);
  if (++gatherers_ < members_.size()) return std::nullopt;
  gatherers_ = 0;
  for (Member& member : members_) member.gathering = false;
  return std::exchange(next_gather_, {});
}

void Gang::on_collectives(std::uint32_t rank, std::uint64_t count, double now) {
  if (count <= members_[rank].collectives) return;
  members_[rank].collectives = count;
  moved_at_ = now;
}

void Gang::on_returned(std::uint32_t rank, std::optional<Failure> failure, double now) {
  if (!std::exchange(members_[rank].returned, true)) {
    ++returned_;
    moved_at_ = now;
    if (added_ && rank == 0) overdue_at_ = now + kSecondsToFollow;
  }
  // Rank 0 may break an added rank's connection as it ends, and knows whether that is a failure.
  if (added_ && rank > 0 && failure && failure->kind == FailureKind::collective) return;
  if (!failure) return;
  if (members_.size() > 1) failure->rank = rank;
  blame(*std::move(failure), now);
}

void Gang::blame(Failure failure, double now) {
  const auto is_echo = [](const Failure& it) {
    return it.kind == FailureKind::collective && it.rank;
  };
  if (end_.failure && (!is_echo(*end_.failure) || failure.kind == FailureKind::collective)) return;
  failed_at_ = is_echo(failure) ? now + kSecondsForFirstCause : now;
  end_.failure = std::move(failure);
}

std::optional<Ended> Gang::on_ended(Ended ended, double now) {
  on_returned(ended.rank, std::move(ended.failure), now);
  members_[ended.rank].ended = true;
  end_.attempt = ended.attempt;
  end_.touched_gpu = end_.touched_gpu || ended.touched_gpu;
  if (added_) {
    if (ended.rank == 0) end_.busy_seconds = ended.busy_seconds;
  } else if (end_.busy_seconds && ended.busy_seconds) {
    end_.busy_seconds = std::max(*end_.busy_seconds, *ended.busy_seconds);
  } else {
    end_.busy_seconds.reset();
  }
  return ++ended_ == members_.size() ? std::optional(end_) : std::nullopt;
}

double Gang::disband_at() const {
  if (returned_ == members_.size()) return 0;
  return end_.failure ? failed_at_ : overdue_at_;
}

template <typename Predicate>
std::vector<std::uint32_t> Gang::ranks_that(Predicate matches) const {
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t rank = 0; rank < members_.size(); ++rank) {
    if (matches(members_[rank])) ranks.push_back(rank);
  }
  return ranks;
}

double Gang::seconds_unchanged(const std::string& stacks, double now) {
  if (std::exchange(stacks_, stacks) != stacks || moved_at_ > stacks_since_) stacks_since_ = now;
  return now - stacks_since_;
}

std::optional<Gang::SuspectedDeadlock> Gang::deadlock() const {
  if (disband_at() != HUGE_VAL) return std::nullopt;
  const auto reporting = [&](const Member& it) { return it.reports > reports_; };
  if (const auto elsewhere =
          ranks_that([&](const Member& it) { return it.returned || reporting(it); });
      gatherers_ > 0 && !elsewhere.empty()) {
    return SuspectedDeadlock{
        format("{} {} returned, or went on to report(), without calling it.",
               sentence(ranks_that([](const Member& it) { return it.gathering; }),
                        "waits in train.collective", "wait in train.collective"),
               ranks_text(elsewhere)),
        moved_at_, true};
  }
  const std::uint64_t newest = std::ranges::max(members_, {}, &Member::collectives).collectives;
  const auto behind = [&](const Member& it) { return it.collectives < newest; };
  const auto in_collective =
      ranks_that([&](const Member& it) { return !behind(it) && !reporting(it) && !it.returned; });
  const auto in_report = ranks_that(reporting);
  const std::string report_wait = format("{} {} in report() number {}.", ranks_text(in_report),
                                         in_report.size() == 1 ? "waits" : "wait", reports_ + 1);
  const std::string collective_wait =
      sentence(in_collective, "waits in a collective", "wait in a collective");

  const auto gone = ranks_that([&](const Member& it) { return it.returned && !reporting(it); });
  if (!in_report.empty() && !gone.empty()) {
    return SuspectedDeadlock{
        format("{} {} returned without making it.", report_wait, ranks_text(gone)), moved_at_,
        true};
  }
  const double soon = moved_at_ + kDeadlockSeconds;
  if (!in_collective.empty()) {
    const auto absent = ranks_that([&](const Member& it) { return behind(it) && it.returned; });
    if (!absent.empty())
      return SuspectedDeadlock{
          format("{} {} returned without joining it.", collective_wait, ranks_text(absent)), soon};
    if (std::ranges::any_of(members_,
                            [&](const Member& it) { return behind(it) && reporting(it); })) {
      return SuspectedDeadlock{
          format("{} {} skipped it and went on to a collective, so each waits for the other.",
                 report_wait, ranks_text(in_collective)),
          soon};
    }
  }
  const auto late = in_report.empty()
                        ? ranks_that(behind)
                        : ranks_that([&](const Member& it) { return !reporting(it); });
  if (late.empty() || (in_report.empty() && in_collective.empty())) return std::nullopt;
  return SuspectedDeadlock{format("{} {}", in_report.empty() ? collective_wait : report_wait,
                                  sentence(late, "has not reached it", "have not reached it")),
                           HUGE_VAL};
}

}  // namespace stretto
