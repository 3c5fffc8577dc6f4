#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "journal/reader.h"
#include "os/fd.h"
#include "os/task_thread.h"

namespace stretto {

// Writes new segments; earlier ones are never touched. The caller holds the folder's lease.
// Failures throw an Error of kind `storage`, and leave at worst a torn tail.
class JournalWriter {
 public:
  // Nothing is on disk until the first flush, which makes the segment appear all at once.
  JournalWriter(const RunLocation& location, const JournalEnd& end);

  void append(const Entry& entry);
  // Once this returns, the entries survive the death of the process.
  void flush();
  // Call it often. It starts a sync in the background when one is due.
  void sync_if_due(double now);
  // Runs `task` in the background once everything flushed so far survives a power cut.
  void after_sync(std::function<void()> task);
  // Flushes, syncs, waits for the tasks, and closes the segment.
  void finish();
  // Once the segment has this size, it is finished, and the next entry begins another.
  void end_segment_at(std::uint64_t bytes);
  // Throws if the segment has been moved or deleted. Any thread may call it.
  void require_in_place() const;

 private:
  void create();

  RunLocation location_;
  std::string directory_;
  // It has the segments before this one, and the length of the last of those.
  JournalEnd before_;
  std::uint64_t length_ = 0;
  // It guards the next two against require_in_place().
  mutable std::mutex mutex_;
  std::string path_;
  Fd fd_;
  std::string buffer_;
  bool unsynced_ = false;
  double last_sync_ = 0;
  TaskThread background_;
};

}  // namespace stretto
