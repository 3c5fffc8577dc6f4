#pragma once

#include <cmath>

#include "wire/savers.h"

namespace stretto {

// Makes the ranks of one attempt speak as one process would. Repeated messages change nothing.
class Gang {
 public:
  // A gang is `added` if its rank 0 began as a lone process. That rank goes on reporting by itself,
  // and the trial has done its work when that rank has.
  explicit Gang(std::uint32_t ranks, bool added = false) : members_(ranks), added_(added) {}

  std::size_t size() const { return members_.size(); }
  bool is_added() const { return added_; }

  // False for a rank that does not exist or has ended, which has no say.
  bool hears(std::uint32_t rank) const { return rank < members_.size() && !members_[rank].ended; }

  void on_started(std::uint32_t rank) { members_[rank].started = true; }
  void on_rendezvous(const Rendezvous& meeting) { meeting_ = meeting; }
  // Returns it only once, when rank 0 has named its address and every rank can be told.
  std::optional<Rendezvous> take_rendezvous();

  // Rank 0's report, once every rank has made its own.
  std::optional<ReportMessage> on_report(ReportMessage sent, double now);
  // The ranks that staged a checkpoint with that report.
  const std::vector<std::uint32_t>& savers() const { return savers_; }

  // Rank 0's, once every rank has sent its own.
  std::optional<Gather> on_gather(Gather gather, double now);

  // Nothing could be heard until now, so what has been heard is stale.
  void on_stall(double now) { moved_at_ = now; }
  void on_collectives(std::uint32_t rank, std::uint64_t count, double now);
  void on_returned(std::uint32_t rank, std::optional<Failure> failure, double now);
  // The end of the attempt, once every rank has ended.
  std::optional<Ended> on_ended(Ended ended, double now);
  // Keeps the first cause: any other takes the place of a broken connection.
  void blame(Failure failure, double now);

  // When whatever is left of it should be ended; infinite while it works.
  double disband_at() const;

  // Some ranks wait for others.
  struct SuspectedDeadlock {
    std::string evidence;
    // From this time it is a deadlock, unless a rank moves. Infinite if the others may yet come.
    double deadlock_at = 0;
    // It is one whatever the ranks are doing.
    bool certain = false;
  };
  std::optional<SuspectedDeadlock> deadlock() const;
  // For how long the ranks have had these stacks, with nothing heard from any of them.
  double seconds_unchanged(const std::string& stacks, double now);

 private:
  struct Member {
    bool started = false;
    bool returned = false;
    bool ended = false;
    std::uint64_t reports = 0;
    std::uint64_t collectives = 0;
    bool gathering = false;
  };

  template <typename Predicate>
  std::vector<std::uint32_t> ranks_that(Predicate matches) const;

  std::vector<Member> members_;
  bool added_;
  // When the ranks of an added gang have had their time to follow rank 0.
  double overdue_at_ = HUGE_VAL;
  std::optional<Rendezvous> meeting_;
  bool met_ = false;
  // These count the reports that every rank has made, and the ranks that have made the next.
  std::uint64_t reports_ = 0;
  std::size_t reporters_ = 0;
  ReportMessage next_report_;
  std::size_t gatherers_ = 0;
  Gather next_gather_;
  Savers next_savers_;
  std::vector<std::uint32_t> savers_;
  double moved_at_ = 0;
  std::string stacks_;
  double stacks_since_ = 0;
  std::size_t returned_ = 0;
  std::size_t ended_ = 0;
  Ended end_{.busy_seconds = 0};
  double failed_at_ = 0;
};

}  // namespace stretto
