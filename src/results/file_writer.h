#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "journal/layout.h"
#include "os/task_thread.h"
#include "results/trial_folder.h"

namespace stretto {

// Keeps the trials' folders in step with the journal, on a thread of its own, so that a slow file
// system does not hold reports up. A failure is thrown by a later call.
class FileWriter {
 public:
  // Gives the contents of params.pkl. It is called on the caller's thread.
  using PickleConfig = std::function<std::string(const Value&)>;

  FileWriter(RunLocation location, const RunState& run, FileOptions options,
             PickleConfig pickle_config);
  ~FileWriter();

  // For a run whose driver was killed: writes what it had not written, and deletes what it had
  // not deleted. Call it before anything else.
  void repair() const;

  // Call it as soon as the run has taken the entry in.
  void observe(const Entry& entry);
  void add_output(TrialId trial, Stream stream, std::string bytes);
  // Starts writing what has been observed.
  void flush();
  void finish();
  // The same, for another thread to wait on.
  std::shared_future<void> when_written();
  // Of what trials have left in their working folders, as far as it has been looked at.
  std::uint64_t working_bytes() const { return working_bytes_; }

 private:
  using Change = std::function<void()>;
  struct OpenTrial {
    TrialFolder folder;
    ReportOrigin origin;
  };

  std::string path_of(const Trial& trial) const;
  void on_placed(const Trial& trial);
  void on_status(const Trial& trial, const StatusChanged& change);
  void count_working_bytes(TrialId trial, std::uint64_t bytes);
  void push(Change change, std::size_t bytes = 0);

  RunLocation location_;
  const RunState& run_;
  FileOptions options_;
  PickleConfig pickle_config_;
  std::vector<Change> batch_;
  std::size_t batch_bytes_ = 0;

  // Failed trials whose working files may still be on their way up.
  std::set<TrialId> failed_;
  std::atomic<std::uint64_t> working_bytes_ = 0;

  // Used only on the thread.
  std::map<TrialId, std::uint64_t> working_sizes_;
  std::map<TrialId, OpenTrial> open_;
  static constexpr std::size_t kMostBatches = 64;
  TaskThread thread_{kMostBatches};
};

}  // namespace stretto
