#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "control/store.h"
#include "journal/layout.h"
#include "os/lease.h"
#include "os/task_thread.h"
#include "state/run_state.h"

namespace stretto {

// A store takes a file only whole, so the journal of a run in one goes on in a new segment at this
// size. Otherwise the traffic would grow with the square of the run's length.
constexpr std::uint64_t kStoredSegmentBytes = std::uint64_t{256} << 10U;

// The record of the lease that whoever writes a run in a store holds.
Lease::Record lease_in(const std::shared_ptr<Store>& store);

// Deletes a working copy's checkpoints. Call it only once they are all in the store.
void drop_checkpoints(const RunState& run, const std::string& folder);

// Keeps a store in step with a run's folder, in rounds on a thread of its own. A round
// uploads the files that the journal speaks of, then the journal, and deletes only after that: so
// whenever the driver dies, the store holds a run that can be restored.
class Uploader {
 public:
  // Takes the store's lease, before the driver has written to the journal. `address` is what the
  // user calls the run. With `frees_space`, a trial that has ended keeps no local checkpoints.
  Uploader(std::shared_ptr<Store> store, RunLocation location, const RunState& run, double period_s,
           const std::string& address, bool frees_space);

  void require_lease() const { lease_.require_held(); }
  void observe(const Entry& entry);
  bool due(double now) { return now >= next_round_ && idle(); }
  // Someone waits to read the journal where it is kept.
  void hurry() { next_round_ = 0; }
  // The journal must have been flushed. The round first waits for the trials' files, if it is given
  // something to wait for.
  void start_round(double now, std::shared_future<void> files_written = {});
  // Whether no round is under way.
  bool idle() { return thread_.backlog() == 0; }
  // Why the latest round failed; none if it did not.
  std::optional<std::string> trouble();
  // A sentence for each of the trials' files that the store has refused since the last call.
  std::vector<std::string> take_refusals();

 private:
  // What a folder holds decides how it goes up.
  enum class Contents : std::uint8_t { growing_files, settled_files, checkpoint };
  struct Work {
    std::map<std::string, Contents> trial_folders;
    // Checkpoints, and whether each is new or has been removed.
    std::map<std::string, bool> checkpoints;
    // Checkpoints that the store may have already, and those that are needed only there.
    std::set<std::string> earlier_checkpoints;
    std::set<std::string> spare_checkpoints;
    // The size of each, by its number.
    std::map<std::uint32_t, std::uint64_t> segments;
    bool has_ended = false;
  };
  struct Version {
    std::uint64_t size = 0;
    std::int64_t changed_ns = 0;
    bool operator==(const Version&) const = default;
  };

  void note_trial(const Trial& trial);
  void take_on(Work more);
  void run_round();
  void upload_tree(const std::string& name, Contents contents, bool is_trial_folder = false);
  void upload_file(const std::string& name, Version version, Contents contents);
  void remove_moved_working_files(const std::string& trial_folder);
  void remove_from_store(const std::string& name);
  std::string path_of(const std::string& name) const;
  std::string name_in(TrialId trial, const std::string& inside) const;
  std::string segment_name(std::uint32_t segment) const;

  std::shared_ptr<Store> store_;
  RunLocation location_;
  const RunState& run_;
  double period_s_;
  bool frees_space_;
  Lease lease_;
  double next_round_ = 0;
  // The segments before it can no longer grow, and have been handed to a round.
  std::uint32_t open_segment_ = 1;
  std::set<TrialId> changed_trials_;
  Work observed_;

  // Used only on the thread.
  Work undone_;
  std::map<std::string, Version> stored_;

  std::mutex mutex_;
  std::optional<std::string> trouble_;
  std::vector<std::string> refusals_;
  TaskThread thread_;
};

}  // namespace stretto
