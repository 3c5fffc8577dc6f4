#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "os/children.h"
#include "os/fd.h"
#include "os/spin_wait.h"
#include "wire/direct_link.h"
#include "worker/reported_folders.h"
#include "worker/set_up_meter.h"
#include "worker/working_directory.h"

namespace stretto {

// What a trial can do when it is stopped or paused. A function can do none of it.
struct Abilities {
  bool cleans_up = false;
  bool saves_on_request = false;
  bool saves_on_stop = false;
  // In a gang, only rank 0 reports.
  bool reports_alone = false;
  // Its process keeps what it has set up for the next trial, which a suspension would prevent.
  bool is_reused = false;
};

// A worker's side of its attempts: their counters, their checkpoints and the talk with the agent.
// Any thread of the worker may call it. Calls block, and exit the process if the agent has gone.
class Session {
 public:
  explicit Session(Fd socket);

  // Returns nothing if the worker is dismissed.
  std::optional<Launch> await_launch();
  // Makes an empty folder the working directory, which is deleted after the attempt.
  void enter_temporary_folder() const;
  // The same for the trial's own working folder, which is kept.
  void enter_working_folder() { working_directory_.enter(launch_); }
  // The trial's own code starts now.
  void begin(Abilities abilities);
  // As in SetUpMeter.
  std::string samples_path() const { return set_up_.samples_path(); }
  void note_cached_call(double seconds);

  // Empty if there is none. Asking tells the engine that this trial would resume from one.
  std::string newest_checkpoint();
  // The same, with the files of the gang's other nodes too.
  std::string whole_checkpoint();
  // A front end that can tell whether the trial has looked into that checkpoint says so here.
  void note_checkpoint_read(bool was_read);
  // The newest checkpoint, without telling the engine anything.
  std::string last_saved();
  // The position of the latest report in the trial's history.
  std::uint64_t sequence();

  // An empty folder, to be filled and then named by report() or save_final_checkpoint().
  std::string open_staging();
  // Returns once the report is in the journal. `checkpoint` is a folder to copy, or the staging
  // folder, or empty. After the trial has been stopped, this records nothing. A trial that is
  // suspended waits here, unless it saves on request.
  Verdict report(Value metrics, const std::string& checkpoint);
  // These two are for a trial that asks for its own parameters, and ends itself.
  void define(TrialDefined said);
  bool advises_stop() const { return progress_.advises_stop; }
  // A loader that keeps a global batch calls it as it enters and leaves an epoch.
  void note_epoch(std::uint32_t global_batch, bool entered);
  // Whether the scheduler has asked for a checkpoint of the last report.
  bool checkpoint_wanted();
  void save_final_checkpoint();
  // A trial that saves on request calls it after that, and gets the verdict that now holds.
  Verdict await_promotion();
  double suspended_seconds();
  bool stopped();
  // For a rank that does not report: once `socket()` is readable, whether its gang is to stop.
  bool hears_stop();
  int socket() const { return link_.fd(); }

  // For a gang. Rank 0 gives the port at which it listens, and every rank gets it.
  std::uint32_t meet(std::uint32_t port);
  // Waits for every rank to call it, and returns rank 0's payload.
  std::string gather(std::string payload);
  // Waits until the trial's own workers have room.
  Lent borrow(const Request& request);
  // As in StartAgent.
  void start_agents(std::vector<std::string> arguments, std::string secret) {
    send(StartAgent{launch_.attempt, std::move(arguments), std::move(secret)});
  }
  // Makes this lone process rank 0 of a gang, whose other ranks run the trial from its start and
  // with this process's environment. Returns each rank's share of `Launch::threads`.
  std::uint32_t add_ranks(std::uint32_t world_size);
  // It does not wait for a report that is under way.
  void send_stats(RankStats stats);

  void send_cold_start(std::string cause) { send(StartedCold{std::move(cause)}); }
  // Returns whether the worker should wait for another attempt. A rank first waits for its gang.
  bool finish(std::optional<Failure> failure, bool may_reuse);

  // Exits the process, once its exit handlers have run.
  [[noreturn]] void leave();

 private:
  std::string staging_path() const;
  void stage(const std::string& checkpoint);
  void require_own_process() const;
  std::uint64_t position() const;
  void send(const Message& message);
  Message receive();
  template <typename Wanted>
  Wanted await();
  Reply await_reply();
  Reply accept(Reply reply);
  Reply exchange(ReportMessage sent, bool is_quick);
  void wait_if_suspended();

  BlockingLink link_;
  std::unique_ptr<DirectLink> direct_link_;
  SpinWait spin_wait_;
  Pid pid_;
  std::mutex mutex_;
  std::mutex sending_;

  struct Progress {
    Abilities abilities;
    std::string newest_checkpoint;
    // This is its index, while that is only this node's part of it.
    std::optional<std::uint32_t> partial_checkpoint;
    bool loads_checkpoints = false;
    std::optional<bool> checkpoint_was_read;
    // The attempt goes on from its checkpoint's counters. Settled by the first report.
    bool resumed = false;
    std::uint64_t serial = 0;
    std::uint64_t reports = 0;
    double step_started = 0;
    double reported_seconds = 0;
    double last_step_seconds = 0;
    double busy_seconds = 0;
    Verdict verdict = Verdict::proceed;
    bool checkpoint_wanted = false;
    bool advises_stop = false;
    std::uint32_t global_batch = 0;
    bool mid_epoch = false;
    bool has_added_ranks = false;
    std::uint32_t quick_steps = 0;
    // The answer that has told it to suspend, until it has.
    std::optional<Reply> suspension;
    double suspended_seconds = 0;
    bool was_released = false;
  };
  Launch launch_;
  Progress progress_;
  SetUpMeter set_up_;
  ReportedFolders reported_folders_;
  WorkingDirectory working_directory_;
};

}  // namespace stretto
