#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "control/replay_plan.h"
#include "results/report_comparison.h"
#include "schedule/scheduler.h"
#include "schedule/stop_rule.h"
#include "wire/blocking_link.h"

namespace stretto {

// `stretto replay` puts the path of its request here, for the Python script that it starts.
constexpr std::string_view kReplayVariable = "STRETTO_REPLAY";

struct ReplayOptions {
  // An id, a number or "best". It may be empty if the run has one trial.
  std::string trial;
  bool last_start = false;
  // The number of the report to stop at, in place of the one at which the run stopped the trial.
  std::optional<std::int64_t> until;
  // A new or empty folder for the trial's files and checkpoints. Without one they are deleted.
  std::string output;
  // Any thread may call it.
  std::function<void(const std::string& lines)> say;
  // For a run in a store, this brings the checkpoint into the working copy.
  std::function<void(const std::string& path)> fetch;
};

// Runs one trial of a stored run again. It stands in for the controller and the agent: a thread
// answers the trial's Session, whose folders lie outside the run. The run is only read.
class Replay {
 public:
  Replay(RunView view, ReplayOptions options);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  const Launch& launch() const { return plan_.launch; }
  // Returns the socket for the trial's Session, on which the launch is waiting.
  Fd start();
  // Call it once the Session has finished. It deletes the temporary files.
  void finish();

  // The rest is for after finish().
  std::string summary() const;
  const std::vector<Report>& reports() const { return reports_; }
  const std::optional<Failure>& failure() const { return failure_; }
  const ReportComparison& comparison() const { return comparison_; }
  // Whether it has made the stored reports that it was meant to, with the same values.
  bool matches() const;

 private:
  void prepare_folders();
  void serve(const std::stop_token& stop);
  void answer(Message message);
  Reply on_report(ReportMessage sent);
  bool should_stop(const Report& report);
  std::uint32_t keep_checkpoint();
  std::uint64_t reports_missing() const;
  void remove_scratch();

  RunView view_;
  ReplayOptions options_;
  const Trial& trial_;
  ReplayPlan plan_;
  ReportComparison comparison_;
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<std::unique_ptr<StopRule>> stop_rules_;
  std::string scratch_;
  std::uint32_t next_checkpoint_ = 0;
  std::vector<Report> reports_;
  bool has_finished_ = false;
  std::optional<Failure> failure_;
  std::exception_ptr error_;
  // It stays open after the trial's end, since a Session that loses it ends its process.
  std::optional<BlockingLink> link_;
  std::jthread thread_;
};

}  // namespace stretto
