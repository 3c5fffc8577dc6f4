#pragma once

#include <optional>
#include <set>

#include "engine/policies.h"
#include "search/searcher.h"

namespace stretto {

// Ask and tell: a searcher and a scheduler, for a caller who runs the trials. They are given the
// facts that a run would record, and nothing is stored.
class Study {
 public:
  explicit Study(const Settings& settings);

  // Trials count from 0. None once a grid, or `num_samples`, is used up.
  std::optional<TrialId> ask();
  const Value& config(TrialId trial) const { return policies_.state().trial(trial).config; }

  // An intermediate value. False if the scheduler wants the trial stopped, which ends it.
  bool report(TrialId trial, double value);
  // Ends the trial with a last value, or with the one that it has last reported.
  void tell(TrialId trial, std::optional<double> value);
  void fail(TrialId trial);

  std::optional<TrialId> best() const { return best_; }
  double value(TrialId trial) const { return policies_.state().trial(trial).value.value_or(NAN); }

 private:
  const Trial& open(TrialId trial) const;
  Report next_report(const Trial& trial, double value) const;
  void record(Fact fact);
  void end(const Trial& trial, StopReason reason);

  Policies policies_;
  std::unique_ptr<Searcher> searcher_;
  // It is indexed by trial.
  std::vector<double> started_at_;
  // The scheduler has stopped these, and the caller has not told of them yet.
  std::set<TrialId> stopped_;
  std::optional<TrialId> best_;
};

}  // namespace stretto
