#pragma once

#include <memory>
#include <vector>

#include "diagnose/check.h"
#include "engine/pb2_explorer.h"
#include "engine/protocol.h"
#include "resize/measurements.h"
#include "schedule/scheduler.h"
#include "schedule/stop_rule.h"
#include "state/run_state.h"

namespace stretto {

// The experiment, and every policy whose state follows from its facts. New facts and replayed
// ones take the same path through it, which is why a restored run decides as the original would.
class Policies {
 public:
  // Policies are made from `settings`, which may be newer than those in the entries replayed.
  explicit Policies(const Settings& settings);

  void replay(const Entry& entry);
  // Takes a new fact in, with whatever the checks make of it.
  void absorb(const Entry& entry, NewFindings& found);
  // Shows a new report to the stop rules and then the scheduler.
  Decision judge(const Trial& trial, const Report& report, bool stopped_by_frontend);
  NewFindings review_finished_run();
  bool rules_stop_run() const;

  const RunState& state() const { return *run_; }
  std::shared_ptr<const RunState> share_state() const { return run_; }
  const Measurements& measurements() const { return measurements_; }
  const Scheduler& scheduler() const { return *scheduler_; }
  // Null unless the scheduler is PB2.
  const Pb2Explorer* bandit() const { return explorer_.get(); }
  bool frontend_schedules() const { return run_->settings().scheduler.name == kFrontendScheduler; }

 private:
  void on_checkpoint(TrialId trial);
  void on_status(const Trial& trial, NewFindings& found);

  std::shared_ptr<RunState> run_ = std::make_shared<RunState>();
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<std::unique_ptr<StopRule>> stop_rules_;
  std::vector<std::unique_ptr<Check>> checks_;
  std::unique_ptr<Pb2Explorer> explorer_;
  Measurements measurements_{*run_};
};

}  // namespace stretto
