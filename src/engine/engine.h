#pragma once

#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/by_trial.h"
#include "diagnose/gpu_health.h"
#include "diagnose/node_health.h"
#include "diagnose/restarts.h"
#include "diagnose/silence.h"
#include "diagnose/slot_clock.h"
#include "engine/gang.h"
#include "engine/outcome.h"
#include "engine/policies.h"
#include "engine/protocol.h"
#include "resize/planner.h"

namespace stretto {

// A trial that waits for room is passed by this many smaller ones, or by as many as are running.
// After that, what it needs is kept for it.
constexpr std::size_t kLeastOvertakes = 4;

constexpr double kNever = std::numeric_limits<double>::infinity();

// What the engine needs to know and the journal does not keep.
struct EngineOptions {
  std::string folder;
  // The front end has a stop rule of its own, which sees each report first.
  bool asks_stop = false;
  ResumeOptions resume;
};

// Makes every decision of a run: events in, commands out. It has no thread, no I/O and no clock,
// so the controller and the simulator drive the same code.
//
// Replay the journal if there is one, then start(). From then on, give it the events that have
// come, call advance(), and perform the commands; again at next_wakeup() at the latest.
class Engine {
 public:
  Engine(Settings settings, EngineOptions options);

  void replay(const Entry& entry) { policies_.replay(entry); }
  void start(double now);
  void handle(double now, Event event);
  // Acts on deadlines and fills free slots: one pass, however many events there were.
  void advance(double now);

  // The oldest that has not been taken. An event may be handled before the rest are.
  std::optional<Command> take_command();
  double next_wakeup() const;
  bool finished() const { return state().ended().has_value(); }

  const RunState& state() const { return policies_.state(); }
  std::shared_ptr<const RunState> share_state() const { return policies_.share_state(); }
  // False for a restored run that has nothing left to do.
  bool has_work() const;

 private:
  // What is known of a running attempt beyond the journal.
  struct Attempt {
    double share = 0;
    double slots_taken = 0;
    std::optional<double> started_at;
    std::uint64_t serial = 0;
    Verdict verdict = Verdict::proceed;
    Pace pace;
    double timeout_at = kNever;
    double grace_ends_at = kNever;
    double wakeup = kNever;
    bool killed = false;
    bool timed_out = false;
    // Its last report may still get a checkpoint.
    bool may_save = false;
    // Null for a lone process.
    std::unique_ptr<Gang> gang;
    double gang_look_at = kNever;
    // By rank.
    std::vector<RankStats> rank_stats;
    std::map<NodeId, Inspection> inspections;
    // What the trainer that it has started needs.
    Resources lends;
    // What the allocation function wants; and what it had before, until it has saved with that.
    std::optional<Request> asked_for;
    std::optional<Request> fallback;
    // A resize was due at its latest chance, and was not safe.
    bool missed_resize = false;
    // Where it claims to have resumed, if it has been found to have started over.
    std::uint64_t false_reports = 0;
    double false_seconds = 0;
  };

  struct PlannedResize {
    Request request;
    std::string reason;
    // By the allocation function, and so outside any range.
    bool asked = false;
    Request former;
    bool for_good = false;
  };

  // The trial that has waited longest for room, and how many have started since.
  struct Head {
    TrialId trial{};
    std::size_t overtaken = 0;
  };

  // When requests differ, this many trials may wait while smaller ones pass them.
  static constexpr std::size_t kLookahead = 16;

  // engine.cpp: the way in and the way out.
  void record(Fact fact);
  void change_status(StatusChanged change);
  void add_finding(NewFinding new_finding);
  // To each of its nodes.
  void send(const Trial& trial, Message message);
  void restore(const Trial& trial);
  void on_driver_stalled(double seconds);
  void stop_run(Ending ending, std::string message = "");
  void end_run(Ending ending);

  // attempts.cpp: what running trials say and do.
  void on_message(NodeId node, Message message);
  Attempt* current(AttemptId id);
  void on_started(const Started& started, Attempt& attempt);
  void on_oversubscribed(const CpuOversubscribed& oversubscribed, const Attempt& attempt);
  void on_report(ReportMessage sent, Attempt& attempt);
  void accept_report(ReportMessage sent, Attempt& attempt, bool stopped_by_frontend);
  void commit_report(ReportMessage sent, Attempt& attempt, Decision decision);
  void on_final_checkpoint(const FinalCheckpoint& checkpoint, Attempt& attempt);
  void on_ended(Ended ended, Attempt& attempt);
  void kill(const Trial& trial, Attempt& attempt);
  void set_wakeup(TrialId trial, Attempt& attempt);
  void on_wakeup(TrialId id);

  // checkpoints.cpp: which checkpoints stay, and whether a trial goes on from its own.
  void drop_superseded_checkpoints(const Trial& trial, std::uint64_t sequence);
  void prune_checkpoints();
  void on_checkpoint_missing(AttemptId id);
  void correct_if_started_over(const Trial& trial, ReportMessage& sent, Attempt& attempt);

  // ranks.cpp: trials that have several processes.
  void watch_gang(const Trial& trial, Attempt& attempt);
  void look_at_gang(const Trial& trial, Attempt& attempt);
  void inspect(const Trial& trial, Attempt& attempt, const Inspect& request);
  void on_inspection(NodeId node, Inspection inspection, Attempt& attempt);
  void on_rank_stats(RankStats stats, Attempt& attempt);
  void review_rank_stats(const Trial& trial, const Attempt& attempt, bool has_reported);
  void record_rank_times(const Trial& trial, const Attempt& attempt);
  void on_rank_ended(Ended ended, Attempt& attempt);

  // resizing.cpp
  FreeCapacity free_capacity_for(const Trial& trial) const;
  bool fits_in_place_of(const Trial& trial, const Request& request) const;
  bool begin_resize(const Trial& trial, Attempt& attempt, const ReportMessage& sent);
  bool blames_size(const Trial& trial, const Attempt& attempt, const Failure& failure) const;
  void finish_resize(const Trial& trial, std::optional<Request> fallback, bool size_failed);
  void relaunch_resized();
  bool size_now(const Trial& trial, Attempt& attempt);
  void size_the_rest();
  void take_size(const Trial& trial, std::uint32_t size, const std::string& reason,
                 bool for_good = false);
  void record_size(const Trial& trial, Resized resized);

  // nodes.cpp
  void on_node_joined(NodeJoined joined);
  void on_node_lost(const NodeLost& lost);
  void on_nodes_awaited(const NodesAwaited& awaited);
  void take_down(const NodeLost& lost);
  bool awaits_node_for(const Request& request) const;
  void share_slots_anew();
  void set_bad_nodes_aside();
  void follow(const GpuHealth::Advice& advice);

  // lending.cpp
  void on_borrow(const Borrow& borrow, Attempt& attempt);
  bool grant_loans();
  void lend(const Trial& trial, const Attempt& attempt);

  // launching.cpp: which trial gets a free slot.
  void fill_slots();
  bool below_concurrency_limit() const;
  bool new_trials_wait() const;
  SlotDemand demand() const;
  void launch_pending();
  bool try_launch(const Trial& trial);
  void launch(const Trial& trial);
  bool would_starve_head(const Trial& trial);
  void take_share(Attempt& attempt, const Request& request, double slots_taken = 1);
  bool worth_drawing() const;
  void draw();
  void on_prepared(TrialCreated created);
  void on_not_prepared(NoSuggestion why);
  SlotClock::IdleReason idle_reason() const;

  // cloning.cpp
  void propose_clone();
  void on_explored(Explored explored);

  // choosing.cpp: a scheduler of the front end's.
  bool frontend_schedules() const { return settings_.scheduler.name == kFrontendScheduler; }
  void on_verdict(VerdictAnswer answer);
  void offer_choice();
  void on_chosen(const Chosen& chosen);
  bool declined() const;

  Settings settings_;
  EngineOptions options_;
  Policies policies_;

  Planner planner_{policies_.state(), policies_.measurements()};
  SilenceWatch silence_;
  RestartWatch restarts_{policies_.state()};
  NodeHealth health_{policies_.state()};
  GpuHealth gpu_health_{policies_.state()};
  Cluster awaited_;
  bool awaits_any_ = false;
  SlotClock slot_clock_{0};
  double slots_ = 0;

  double now_ = 0;
  std::vector<Command> commands_;
  std::size_t commands_taken_ = 0;
  ByTrial<Attempt> attempts_;
  std::set<std::pair<double, TrialId>> wakeups_;
  std::optional<Head> head_;
  // From the report at which a trial is told to stop until it has been placed again.
  std::map<TrialId, PlannedResize> resizing_;
  std::map<TrialId, Request> failed_requests_;
  // Elastic trials that have been placed and not yet launched.
  std::vector<TrialId> unsized_;
  // An event has come since the last advance().
  bool stale_ = false;
  // A command awaits its answer.
  bool preparing_ = false;
  bool exploring_ = false;
  bool choosing_ = false;
  // The length of the journal when the front end last chose no trial.
  std::uint64_t declined_at_ = 0;
  // Set while the searcher has asked for time: until then, or until an attempt ends.
  std::optional<double> draw_again_at_;
  double budget_ends_at_ = kNever;
  // For a trainer that has been started again on earlier results, until it adds to them: how it
  // had ended.
  std::optional<StatusChanged> before_refit_;
  std::optional<Ending> ending_;
  std::string ending_message_;
};

}  // namespace stretto
