#pragma once

#include <memory>
#include <vector>

#include "diagnose/check.h"
#include "engine/bandit.h"
#include "engine/protocol.h"
#include "engine/retention.h"
#include "resize/measurements.h"
#include "schedule/scheduler.h"
#include "schedule/stop_rule.h"
#include "state/experiment.h"

namespace stretto {

// The experiment, and every policy whose state follows from its facts. New facts and replayed
// ones take the same path through it, which is why a restored run decides as the original would.
class Ledger {
 public:
  // Policies are made from `settings`, which may be newer than those in the entries replayed.
  explicit Ledger(const Settings& settings);

  void replay(const Entry& entry);
  // Takes a new fact in, with whatever the checks make of it.
  void absorb(const Entry& entry, Diagnoses& found);
  // Shows a new row to the stop rules and then the scheduler.
  Decision judge(const Trial& trial, const Row& row, bool stopped_by_frontend);
  void review_finished_run(Diagnoses& found);
  bool rules_stop_run() const;

  const Experiment& experiment() const { return *experiment_; }
  std::shared_ptr<const Experiment> share_experiment() const { return experiment_; }
  const Measurements& measurements() const { return measurements_; }
  const Scheduler& scheduler() const { return *scheduler_; }
  // Null unless the scheduler is PB2.
  const Bandit* bandit() const { return bandit_.get(); }
  Retention& retention() { return retention_; }

 private:
  void on_checkpoint(TrialId trial);
  void on_status(const Trial& trial, Diagnoses& found);

  std::shared_ptr<Experiment> experiment_ = std::make_shared<Experiment>();
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<std::unique_ptr<StopRule>> stop_rules_;
  std::vector<std::unique_ptr<Check>> checks_;
  Retention retention_{*experiment_};
  std::unique_ptr<Bandit> bandit_;
  Measurements measurements_{*experiment_};
};

}  // namespace stretto
