#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "control/frontend.h"
#include "control/inbox.h"
#include "control/search_runner.h"
#include "control/trial_maker.h"
#include "engine/engine.h"
#include "fleet/time_limit.h"
#include "journal/writer.h"
#include "os/background.h"
#include "os/clock.h"
#include "os/lease.h"
#include "results/run_view.h"

namespace stretto {

// Refuses a run that could never work, without touching the disk or starting anything.
void check_run(const Settings& settings, const Platform& platform);

// Drives the engine against real processes and a real folder: it turns what happens into events,
// and performs the commands. It makes no decision about trials itself. While trials run, its thread
// waits only for the journal's write and for the user's own code.
class Controller {
 public:
  // Takes the folder's lease, and reads the journal of a run that is to be resumed.
  Controller(const Settings& settings, RunOptions options, FrontEnd& frontend);

  // Follows the run as it goes, and outlives the controller.
  RunView view() const { return {location_, engine_.share_state(), state_mutex_}; }
  // The same where the run is kept, which on an object store's mount is not where it was written.
  RunView kept_view() const;
  // Returns when the run has ended. Throws if it could not go on, but not if trials failed.
  void run();

 private:
  // controller.cpp: the loop.
  void begin();
  void start_uploads();
  void start_fleet();
  void drive();
  void finish();
  double now();
  void feed(Event event);
  void process_events();
  void take_suggestion();
  void do_chores(double now);
  void upload_if_due(double now);
  void look_at_inbox(double now);
  void ask_whether_to_end();
  void watch_working_files();

  // commands.cpp: what each command does, and the order in which a batch of them takes effect.
  void perform_commands();
  void perform(Entry entry);
  void perform(Send send) { outbox_.push_back(std::move(send)); }
  void perform(CommitCheckpoint commit);
  void perform(FetchCheckpoint fetch);
  void perform(Prepare request) { search_.request(std::move(request)); }
  void perform(const Refit& refit);
  void perform(Explore request);
  void perform(AskStop ask);
  void perform(AskVerdict ask);
  void perform(AskChoice /*ask*/) { feed(frontend_.scheduler()->choose()); }
  void on_instructed(const Instructed& instructed);
  void renew_searcher();
  void commit_batch();
  void let_frontend_observe();

  // What the user calls a run of this folder.
  std::string address_of(const RunLocation& run, bool is_newest) const;
  const RunState& state() const { return engine_.state(); }
  RunLocation public_location() const { return {public_folder_, location_.run}; }
  void with_state_locked(const auto& change) {
    const std::scoped_lock lock(*state_mutex_);
    change();
  }

  std::shared_ptr<std::recursive_mutex> state_mutex_ = std::make_shared<std::recursive_mutex>();
  RunOptions options_;
  FrontEnd& frontend_;
  FrontEnd::Needs needs_ = frontend_.needs();
  Engine engine_;
  RunLocation location_;
  // The folder that other processes look at, and send their instructions to.
  std::string public_folder_;
  std::unique_ptr<Lease> lease_;
  // These have come while no driver was running.
  std::vector<Instructed> waiting_ = take_over_inbox(public_location());
  std::string address_ = address_of(location_, location_.path() == location_.folder);
  EventLoop loop_;
  JournalEnd journal_end_;
  FileWriter files_;
  Console console_;
  std::unique_ptr<JournalWriter> journal_;
  RunClock clock_;
  double last_awake_ = kNever;
  SearchRunner search_;
  TrialMaker maker_{state(), location_, frontend_};
  TimeLimit time_limit_{options_.platform};
  // These three are held back until the entries before them are written.
  std::vector<Entry> unobserved_;
  std::vector<std::string> to_delete_;
  std::vector<Send> outbox_;
  bool interrupted_ = false;
  double next_inbox_look_ = 0;
  // Files are waiting to be sent, and could be at once.
  bool sending_ = false;
  std::unique_ptr<Uploader> uploader_;
  std::unique_ptr<Fleet> fleet_;

  // Each kind of slow job has a thread of its own, so that none waits behind another kind.
  Background commits_{loop_};
  Background fetches_{loop_};
  Background fits_{loop_};
  Background inbox_looks_{loop_};
};

}  // namespace stretto
