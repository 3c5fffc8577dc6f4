// Chooses the folder of a new run, for every front end.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "control/store.h"
#include "fleet/platform.h"
#include "journal/layout.h"

namespace stretto {

constexpr std::string_view kDefaultStorage = "~/ray_results";

// The folder that holds runs' folders.
struct RunStorage {
  // Absolute. For a store, this is its working copy.
  std::string root;
  std::shared_ptr<Store> store;
  // Brings a folder of the working copy up to date.
  std::function<void(const std::string& folder)> fetch;
};

// The folder that `dbfs:/x` or `file:/x` names. It refuses what has lost a slash of its URI, as
// `s3:/bucket`, and returns all else as it is. `what` is for the message.
std::string without_local_scheme(const std::string& path, std::string_view what);

// An empty path is kDefaultStorage.
RunStorage local_storage(std::string path);

// In a batch job, a note in the storage names the run that the job has begun. Once requeued, the
// job comes here again with the same arguments, and is sent to that run.
class Destination {
 public:
  // Without a name, the folder has the trainable's, the date and a random ending. `command` tells
  // apart the runs that several processes of one job start under the same name.
  Destination(RunStorage storage, const std::string& name, const std::string& trainable,
              const std::optional<BatchJob>& job, const std::string& command = "");

  const std::string& folder() const { return folder_; }
  // The job began the folder's newest run before it was requeued, and is to carry it on.
  bool was_begun() const { return was_begun_; }
  // Call it once the run has its number.
  void write_note(const RunLocation& run) const;

 private:
  std::string path_of(const std::string& name) const;
  bool follow_note();

  RunStorage storage_;
  // Relative to the storage; empty outside a job.
  std::string note_;
  std::string folder_;
  bool was_begun_ = false;
};

}  // namespace stretto
