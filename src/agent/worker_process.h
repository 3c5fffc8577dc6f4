#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wire/channel.h"

namespace stretto {

// An attempt, as the agent that runs it sees it.
struct Task {
  AttemptId attempt;
  // Absent for a lone process.
  std::optional<std::uint32_t> rank;
  // It means the same as Rank::added.
  bool added = false;
  // Processes outside its tree that use what it holds: added ranks, and nested fork servers.
  std::vector<Pid> guests;
  std::string working_folder;
  std::optional<Finished> finished;
  bool killed = false;
  // A rank's order to suspend, until it has answered.
  std::optional<std::uint64_t> suspension;
  // Why the agent itself killed it.
  std::optional<Failure> condemned;
  std::string last_errors;
  std::size_t printed_bytes = 0;

  // Kept by the Monitor.
  std::vector<Pid> descendants;
  std::uint64_t oom_kills_at_start = 0;
  std::uint32_t oversubscribed_samples = 0;
  std::uint32_t oversubscribed_threads = 0;
  bool touched_gpu = false;
};

// A forked worker, which leads a process group of its own.
struct WorkerProcess {
  Pid pid = 0;
  std::unique_ptr<Channel> channel;
  std::unique_ptr<FdReader> out;
  std::unique_ptr<FdReader> err;

  std::optional<Task> task;
  // Of its latest attempt. A worker that has had one is reused only for the same.
  Resources request;
  std::vector<std::string> gpu_names;
  std::string scratch;
  // It is on its way out, and takes no more work.
  bool leaving = false;

  bool idle() const { return !task && !leaving; }
  bool fresh() const { return scratch.empty(); }
  void drain_output() const {
    out->drain();
    err->drain();
  }
};

}  // namespace stretto
