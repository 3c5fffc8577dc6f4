#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "journal/layout.h"
#include "os/lease.h"
#include "os/task_thread.h"
#include "state/run_state.h"

namespace stretto {

// Where a run is kept, if that is not its folder. Names are relative to the run.
// Any call may throw, and may then be made again.
class Store {
 public:
  virtual ~Store() = default;

  // Each file, with its size.
  virtual std::map<std::string, std::uint64_t> list() = 0;
  // The first `size` bytes of the folder's file. A reader gets the old version or the new.
  virtual void upload(const std::string& name, std::uint64_t size) = 0;
  // A checkpoint, into the folder.
  virtual void download(const std::string& name) = 0;
  // A small file that the folder does not have; empty if the store has none.
  virtual std::string read(const std::string& name) = 0;
  virtual void write(const std::string& name, const std::string& contents) = 0;
  // A folder, with all that is in it.
  virtual void remove(const std::string& name) = 0;
};

// Keeps a store in step with a run's folder, in rounds on a thread of its own. A round
// uploads the files that the journal speaks of, then the journal, and deletes only after that: so
// whenever the driver dies, the store holds a run that can be restored.
class Uploader {
 public:
  // Takes the store's lease. `address` is what the user calls the run.
  Uploader(std::shared_ptr<Store> store, RunLocation location, const RunState& run, double period_s,
           std::string address);

  void require_lease() const { lease_.require_held(); }
  void observe(const Entry& entry);
  bool due(double now) { return now >= next_round_ && idle(); }
  // The journal must have been flushed. The round first waits for the trials' files, if it is given
  // something to wait for.
  void start_round(double now, std::shared_future<void> files_written = {});
  // Whether no round is under way.
  bool idle() { return thread_.backlog() == 0; }
  // Why the latest round failed; none if it did not.
  std::optional<std::string> trouble();
  // Deletes the local checkpoints. Call it only once the last round has put them in the store.
  void drop_checkpoints() const;

 private:
  struct Work {
    std::set<std::string> folders;
    // Checkpoints, and whether each is new or has been removed.
    std::map<std::string, bool> checkpoints;
    std::map<std::string, std::uint64_t> segments;
    bool has_ended = false;
  };
  struct Version {
    std::uint64_t size = 0;
    std::int64_t changed_ns = 0;
    bool operator==(const Version&) const = default;
  };

  void take_on(Work more);
  void run_round();
  void upload_tree(const std::string& name, bool whole);
  void remove_moved_working_files(const std::string& trial_folder);
  void remove_from_store(const std::string& name);
  std::string path_of(const std::string& name) const;
  std::string name_in(TrialId trial, const std::string& inside) const;

  std::shared_ptr<Store> store_;
  RunLocation location_;
  const RunState& run_;
  double period_s_;
  Lease lease_;
  double next_round_ = 0;
  Work observed_;

  // Used only on the thread.
  Work undone_;
  std::optional<std::map<std::string, Version>> stored_;

  std::mutex mutex_;
  std::optional<std::string> trouble_;
  TaskThread thread_;
};

}  // namespace stretto
