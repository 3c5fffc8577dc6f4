#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/run_view.h"

namespace stretto {

// Steers a run from outside its driver. Each call refuses what cannot be done, and otherwise
// returns once the driver has recorded the instruction, or at once if no driver is running.
class RunHandle {
 public:
  struct Answer {
    // If not, it waits in the inbox.
    bool is_recorded = false;
    // The id of the trial that was added, if that exists by now.
    std::optional<std::string> trial;
    // What has happened or will happen, for the user.
    std::string text;
  };

  explicit RunHandle(const RunLocation& location) : view_(RunView::open(location)) {}

  // Trials are named by their ids, their numbers, or "best".
  Answer order(Order order, const std::vector<std::string>& trials);
  Answer add(const Dict& values, const std::optional<std::string>& source);
  // `gpus` are those that the run may use; "all" stands for all.
  Answer set(Dict settings, std::vector<DomainChange> domains,
             const std::optional<std::vector<std::string>>& gpus);
  // Waits until the driver is gone.
  Answer stop_run();

  const RunView& view() const { return view_; }

 private:
  const RunState& state_to_come();
  Answer send(const Instruction& instruction, const std::string& consequences);

  RunView view_;
  // The run as it will be once its inbox has been carried out; empty if that is.
  std::optional<RunState> ahead_;
};

// With the parameters' full names.
SetInstruction domain_changes(const Space& space, std::vector<DomainChange> domains);

// While one exists, a handle on this thread does not wait for a driver, which may be its caller.
class DrivingThread {
 public:
  DrivingThread();
  DrivingThread(const DrivingThread&) = delete;
  DrivingThread& operator=(const DrivingThread&) = delete;
  ~DrivingThread();
};

}  // namespace stretto
