#pragma once

#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "control/frontend.h"
#include "control/search_runner.h"
#include "engine/engine.h"
#include "fleet/time_limit.h"
#include "journal/writer.h"
#include "os/clock.h"
#include "os/lease.h"
#include "results/file_writer.h"
#include "results/run_view.h"

namespace stretto {

// Refuses a run that could never work, without touching the disk or starting anything.
void check_run(const Settings& settings, const Platform& platform);

// Drives the engine against real processes and a real folder: it turns what happens into events,
// and performs the commands. It makes no decision about trials itself.
class Controller {
 public:
  // Takes the folder's lease, and reads the journal of a run that is to be resumed.
  Controller(const Settings& settings, RunOptions options, Hooks hooks);

  // Follows the run as it goes, and outlives the controller.
  RunView view() const { return {location_, engine_.share_state(), state_mutex_}; }
  // Returns when the run has ended. Throws if it could not go on, but not if trials failed.
  void run();

 private:
  void drive();
  void begin();
  void do_chores(double now);
  void start_fleet();
  double now();
  void feed(Event event);
  void process_events();
  void perform_commands();
  void perform(Entry entry);
  void commit_checkpoint(const CommitCheckpoint& commit) const;
  void take_suggestion();
  TrialCreated prepare(Value config);
  Explored explore(Explore request) const;
  void replay_to_scheduler() const;
  void ask_whether_to_end();
  void commit_batch();
  void let_frontend_observe();
  bool lacks_checkpoint(const Message& message);
  void delete_pruned_checkpoints();

  // keeping.cpp: the store, and endings that come from outside.
  void upload_if_due(double now);
  void finish_uploads();
  void fetch_checkpoint(const std::string& path);
  void sit_out_outage(std::string_view aim,
                      const std::function<std::optional<std::string>()>& attempt);
  void keep_earlier_runs();
  void watch_working_files();
  void watch_time_limit();
  void watch_stop_file(double now);
  void requeue_if_asked();

  // What the user calls a run of this folder.
  std::string address_of(const RunLocation& run, bool is_newest) const;
  std::string address() const {
    return address_of(location_, location_.path() == location_.folder);
  }
  std::string trial_path(TrialId trial) const;
  const RunState& state() const { return engine_.state(); }

  void with_state_locked(const auto& change) {
    const std::scoped_lock lock(*state_mutex_);
    change();
  }

  std::shared_ptr<std::recursive_mutex> state_mutex_ = std::make_shared<std::recursive_mutex>();
  RunOptions options_;
  Hooks hooks_;
  Engine engine_;
  RunLocation location_;
  std::unique_ptr<Lease> lease_;
  // Why pruned checkpoints could not be deleted. The journal's thread adds to it.
  std::mutex undeleted_mutex_;
  std::string undeleted_;
  JournalEnd journal_end_;
  std::unique_ptr<JournalWriter> journal_;
  FileWriter files_;
  Console console_;
  RunClock clock_;
  double last_awake_ = kNever;
  EventLoop loop_;
  SearchRunner search_;

  // Held back until the entries before them are written.
  std::vector<Entry> unobserved_;
  std::vector<std::string> to_delete_;
  std::vector<Send> outbox_;
  // The folders that the user has named.
  std::unordered_set<std::string> directories_;
  bool interrupted_ = false;

  TimeLimit time_limit_{options_.platform};
  double next_stop_look_ = 0;
  // Files are waiting to be sent, and could be at once.
  bool sending_ = false;

  std::unique_ptr<Uploader> uploader_;
  std::unique_ptr<Fleet> fleet_;
};

}  // namespace stretto
