#pragma once

#include "schedule/curve_store.h"

namespace stretto {

// Counts the training that goes into the step to each rung, and into audits: random trials that are
// not judged early. Both keep a wrong forecast from starving the trials that would correct it.
class RungLedger {
 public:
  explicit RungLedger(const CurveStore& curves) : curves_(curves) {}

  void add(bool is_audit);
  // Counts the trial's step to its next rung as spent.
  void charge(TrialId trial);
  void on_stopped_running(TrialId trial) { open_audits_.erase(trial); }

  // It is an audit, and has not come far enough to be judged.
  bool is_spared(TrialId trial) const;
  // Fewer are needed as the doubt about first readings falls from 1.
  bool is_audit_due(double doubt) const;
  // The logarithm of a factor on the cost of a step to each judged rung, and then to the end. A
  // step that has had more than its share is dearer.
  std::vector<double> tolls(std::size_t slots, double doubt) const;

 private:
  struct Account {
    bool is_audit = false;
    // The rungs whose steps have been counted.
    std::size_t charged = 0;
  };

  const CurveStore& curves_;
  std::vector<Account> accounts_;
  std::vector<double> spent_ = std::vector<double>(CurveStore::kMostRungs + 1);
  double all_spent_ = 0;
  double audited_ = 0;
  TrialSet open_audits_;
};

}  // namespace stretto
