#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "schedule/scheduler.h"
#include "state/run_state.h"

namespace stretto {

struct NewFinding {
  Finding finding;
  // Set if the run should not go on.
  std::optional<Ending> ends_run;
};

using NewFindings = std::vector<NewFinding>;

// Watches a run for one kind of trouble. Each call comes after the run has taken the fact
// in. A restore replays the calls and drops what they find; the engine drops repeats.
class Check {
 public:
  explicit Check(const RunState& run) : run_(run) {}
  virtual ~Check() = default;

  virtual void on_report(const Trial& /*trial*/, const Report& /*report*/, NewFindings& /*out*/) {}
  virtual void on_trial_end(const Trial& /*trial*/, NewFindings& /*out*/) {}
  // It is called only for a run that has done all its work.
  virtual void on_run_end(NewFindings& /*out*/) {}

 protected:
  const RunState& state() const { return run_; }

 private:
  const RunState& run_;
};

std::unique_ptr<Check> make_metric_check(const RunState& run, const Settings& settings);
std::unique_ptr<Check> make_scheduler_check(const RunState& run, const Scheduler& scheduler);
std::unique_ptr<Check> make_config_check(const RunState& run);
std::unique_ptr<Check> make_bound_check(const RunState& run);
std::unique_ptr<Check> make_constraint_check(const RunState& run);
std::unique_ptr<Check> make_same_failure_check(const RunState& run);
std::unique_ptr<Check> make_failure_region_check(const RunState& run);

}  // namespace stretto
