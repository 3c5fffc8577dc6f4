#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "journal/settings.h"
#include "schedule/scheduler.h"
#include "search/searcher.h"

namespace stretto {

// Ask and tell: a searcher and a scheduler, for a caller who runs the trials. It stores nothing.
class Study {
 public:
  explicit Study(const Settings& settings);

  // Trials count from 0. None once a grid, or `num_samples`, is used up.
  std::optional<TrialId> ask();
  const Value& config(TrialId trial) const { return trials_.at(index_of(trial)).config; }
  // An intermediate value. False if the scheduler wants the trial stopped, which ends it.
  bool report(TrialId trial, double value);
  // Ends the trial with a last value, or with the one that it has last reported.
  void tell(TrialId trial, std::optional<double> value);
  void fail(TrialId trial);

  std::optional<TrialId> best() const { return best_; }
  double value(TrialId trial) const { return trials_.at(index_of(trial)).value; }

 private:
  struct Asked {
    Value config;
    double started = 0;
    double value = 0;
    std::uint64_t reports = 0;
    bool ended = false;
    bool stopped = false;
  };

  Asked& open(TrialId trial);
  Report add_report(TrialId trial, double value);
  void end(TrialId trial, TrialEnd how);

  Objective objective_;
  std::optional<std::uint64_t> planned_;
  std::unique_ptr<Searcher> searcher_;
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<Asked> trials_;
  std::optional<TrialId> best_;
  std::pair<bool, double> best_standing_;
};

}  // namespace stretto
