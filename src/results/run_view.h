#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "results/history.h"

namespace stretto {

// A run as its results are read. It holds each trial's last report, and goes to the journal only
// for earlier ones.
class RunView {
 public:
  // Views a driver's own run, which may still be changing.
  RunView(RunLocation location, std::shared_ptr<const RunState> run,
          std::shared_ptr<std::recursive_mutex> mutex);
  // Of a folder as it is now. It is only read, so it may be live, moved or read-only.
  static RunView open(const RunLocation& location);

  // For one that was opened: reads what has been added since. Returns whether anything has changed.
  bool catch_up();

  // Keeps the driver from changing the run. Hold it to read from another thread than the driver's.
  std::unique_lock<std::recursive_mutex> lock() const { return std::unique_lock(*mutex_); }

  const RunLocation& location() const { return location_; }
  const RunState& state() const { return *run_; }
  // Whether a driver has the run.
  bool live() const { return had_driver_ && !run_->ended(); }

  std::vector<Report> reports(TrialId trial);
  // Those of the best checkpoints: from worst to best if checkpoints are ranked, else in order.
  std::vector<Report> checkpointed_reports(TrialId id);

  // `scope` is "last", "all", "avg", "last-5-avg" or "last-10-avg"; see state/ranking.h.
  std::optional<TrialId> best_trial(const Objective& objective, std::string_view scope,
                                    bool skip_non_finite);
  // With `kept_checkpoint`, only reports whose checkpoint still exists are looked at.
  std::optional<Report> best_report(TrialId trial, const Objective& objective,
                                    bool kept_checkpoint = false);
  std::vector<std::string> metric_names() const;

 private:
  std::optional<double> value_of(const Trial& trial, const Objective& objective,
                                 std::string_view scope);

  RunLocation location_;
  std::shared_ptr<const RunState> run_;
  std::shared_ptr<std::recursive_mutex> mutex_;
  bool had_driver_ = true;
  // Null for a driver's own.
  std::shared_ptr<RunState> opened_;
  JournalEnd read_to_;
  std::shared_ptr<History> history_ = std::make_shared<History>();
};

}  // namespace stretto
