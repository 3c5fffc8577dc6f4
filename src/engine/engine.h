#pragma once

#include "diagnose/set_up.h"
#include "engine/admission.h"
#include "engine/attempts.h"
#include "engine/checkpoints.h"
#include "engine/lender.h"
#include "engine/node_watch.h"
#include "engine/rank_watch.h"
#include "engine/resizer.h"
#include "engine/restorer.h"
#include "engine/steering.h"
#include "engine/suspender.h"
#include "engine/wakeups.h"

namespace stretto {

// What the engine needs to know and the journal does not keep.
struct EngineOptions {
  std::string folder;
  // The front end has a stop rule or an allocation function, which sees each report first.
  bool asks_stop = false;
  ResumeOptions resume;
  // What a command that a finding suggests has in place of FOLDER.
  std::string address = "FOLDER";
  // The driver ends once it has brought this many trials to their end.
  std::optional<std::uint64_t> most_trials;
};

// Makes every decision of a run: events in, commands out. It has no thread, no I/O and no clock,
// so the controller and the simulator drive the same code. It only dispatches to its parts, which
// know nothing of each other.
//
// Replay the journal if there is one, then call start(). From then on, give it the events that have
// come, call advance(), and perform the commands; do so again at next_wakeup() at the latest.
class Engine final : private Outbox {
 public:
  Engine(Settings settings, EngineOptions options);

  void replay(const Entry& entry);
  // The instructions are those that have come while no driver was running.
  void start(double now, std::vector<Instructed> waiting = {});
  void handle(double now, Event event);
  // Acts on deadlines and fills free slots, in one pass however many events there were.
  void advance(double now);

  // The oldest that has not been taken. An event may be handled before the rest are.
  std::optional<Command> take_command();
  double next_wakeup() const;
  bool finished() const { return run_.ended().has_value(); }
  // False for a restored run that has nothing left to do.
  bool has_work() const { return admission_.has_work() || !run_.held().empty(); }

  bool is_releasing(TrialId trial) const override { return attempts_.is_releasing(trial); }
  const RunState& state() const { return run_; }
  std::shared_ptr<const RunState> share_state() const { return policies_.share_state(); }

 private:
  double now() const override { return now_; }
  std::optional<Ending> ending() const override { return ending_; }
  void record(Fact fact) override;
  void send(const Trial& trial, Message message) override;
  void command(Command command) override { commands_.push_back(std::move(command)); }
  void add_finding(Finding finding) override;
  void kill(const Trial& trial) override;
  void release(const Trial& trial, std::optional<StopReason> reason) override;
  void stop_run(Ending ending, std::string message) override;
  void reschedule(TrialId trial) override;

  void append(Fact fact);
  void add_findings(const NewFindings& found);
  // Puts the finding in the front end's words, with the run's address in its commands.
  Finding worded(Finding finding) const;
  void end_run();
  void read_time_budget();

  // dispatch.cpp: which parts each event and each message goes to.
  void dispatch(Event event);
  void dispatch(NodeId node, Message message);
  void on_instructed(Instructed instructed, bool is_live);
  void on_node_lost(const NodeLost& lost);
  void launch(const Trial& trial);
  void launch_unsized_trials();
  // Does what the parts have put off until their caller is done.
  void catch_up();
  void on_report(const Trial& trial, ReportMessage part);
  void ask_about(ReportMessage sent);
  void judge_report(ReportMessage sent, bool stopped_by_frontend);
  void commit_report(ReportMessage sent, Decision decision);
  void on_suspended(const Trial& trial, const Suspended& suspended);
  void on_evicted(const Trial& trial, const Evicted& evicted);
  void wake(const Trial& trial);
  void end_attempt(Ended ended);
  // Returns the attempt's time to the clock, and tells every part that the attempt is gone.
  void forget_attempt(const Trial& trial, double busy_seconds);
  Resizer::Rivals rivals() const { return {admission_.queue_length(), budget_ends_at_ - now_}; }

  Settings settings_;
  EngineOptions options_;
  Policies policies_{settings_};
  const RunState& run_ = policies_.state();

  Attempts attempts_{run_, *this, options_.folder};
  Admission admission_{policies_, *this, options_.asks_stop};
  Resizer resizer_{run_, policies_.measurements(), *this};
  Lender lender_{run_, *this,
                 [this](const Request& it) { return admission_.awaits_nodes_for(it); }};
  RankWatch ranks_{run_, *this, settings_.silence_s};
  NodeWatch nodes_{run_, *this};
  Checkpoints checkpoints_{run_, policies_.scheduler(), policies_.scheduler_clones(), *this};
  Restorer restorer_{run_, *this};
  Suspender suspender_{run_, policies_.scheduler(), *this};
  Steering steering_{run_, attempts_, *this};
  SetUpWatch set_up_{run_};
  SlotClock slot_clock_{run_};
  Wakeups wakeups_;

  double now_ = 0;
  std::vector<Command> commands_;
  std::size_t commands_taken_ = 0;
  // An event has come since the last advance().
  bool stale_ = false;
  // Many statuses are changing, and checkpoints are pruned once they all have.
  bool defers_pruning_ = false;
  double budget_ends_at_ = kNever;
  std::optional<Ending> ending_;
  std::string ending_message_;
};

}  // namespace stretto
