#pragma once

#include <map>

#include "core/by_trial.h"
#include "diagnose/silence.h"
#include "engine/gang.h"
#include "engine/outbox.h"

namespace stretto {

// Watches the processes of each attempt. It makes a gang's ranks speak as one process, and finds
// silence, deadlocks and data that is not split. A lone process is rank 0 of no gang.
class RankWatch {
 public:
  RankWatch(const RunState& run, Outbox& out, double shortest_silence)
      : run_(run), out_(out), silence_(shortest_silence) {}

  void on_launched(const Trial& trial);
  // The number of the attempt's processes.
  std::size_t size(TrialId trial) const;
  // False for a rank that does not exist or has ended, whose messages are dropped.
  bool hears(TrialId trial, std::uint32_t rank) const;

  // Each returns the message of the whole attempt, once every rank has sent its own.
  std::optional<ReportMessage> merge(const Trial& trial, ReportMessage sent);
  std::optional<Ended> merge(const Trial& trial, Ended ended);
  // The ranks that staged a checkpoint with the latest report.
  std::vector<std::uint32_t> savers(TrialId trial) const;

  void on(const Trial& trial, const Started& started);
  void on(const Trial& trial, const Rendezvous& meeting);
  void on(const Trial& trial, Gather gather);
  void on(const Trial& trial, const AddRanks& added);
  // `is_leaving` says that the attempt has been told to stop or to pause.
  void on(const Trial& trial, Returned returned, bool is_leaving);
  void on(const Trial& trial, const CpuOversubscribed& oversubscribed);
  void on(const Trial& trial, RankStats stats, bool has_reported);
  void on(const Trial& trial, NodeId node, Inspection inspection);

  // The attempt has finished a step. Its silence counts from now.
  void on_step(TrialId trial) { silence_.on_step(watched_.at(trial).pace, out_.now()); }
  // It has started, or has got what it waited for. Its silence counts from now.
  void on_unblocked(TrialId trial) { watched_.at(trial).pace.last_heard = out_.now(); }
  // A suspended attempt is neither silent nor deadlocked.
  void on_suspended(TrialId trial) { watched_.at(trial).suspended = true; }
  void on_woken(TrialId trial);
  // The number of the attempt's processes that are given its verdicts.
  std::size_t listeners(TrialId trial) const;
  void on_stall(TrialId trial, double seconds);
  void on_killed(TrialId trial) { watched_.at(trial).killed = true; }
  void on_ended(const Trial& trial);

  // Silence is looked for only in an attempt that has started.
  double next_look(TrialId trial, bool has_started) const;
  void look(const Trial& trial);

 private:
  struct Watched {
    Pace pace;
    // Null for a lone process.
    std::unique_ptr<Gang> gang;
    double gang_look_at = kNever;
    // It is indexed by rank.
    std::vector<RankStats> stats;
    std::map<NodeId, Inspection> inspections;
    bool killed = false;
    bool suspended = false;
  };

  void after_message(const Trial& trial, Watched& watched);
  void look_at_gang(const Trial& trial, Watched& watched);
  void inspect(const Trial& trial, Watched& watched, const Inspect& request);
  void judge(const Trial& trial, Watched& watched, Inspection inspection);
  void review_stats(const Trial& trial, const Watched& watched, bool has_reported);

  const RunState& run_;
  Outbox& out_;
  SilenceWatch silence_;
  ByTrial<Watched> watched_;
};

}  // namespace stretto
