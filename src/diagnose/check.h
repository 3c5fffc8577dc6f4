#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "schedule/scheduler.h"
#include "state/experiment.h"

namespace stretto {

struct Diagnosis {
  Finding finding;
  // Set if the run should not go on.
  std::optional<Ending> ends_run;
};

using Diagnoses = std::vector<Diagnosis>;

// Watches a run for one kind of trouble. Each call comes after the experiment has taken the fact
// in. A restore replays the calls and drops what they find; the engine drops repeats.
class Check {
 public:
  explicit Check(const Experiment& experiment) : experiment_(experiment) {}
  virtual ~Check() = default;

  virtual void on_row(const Trial& /*trial*/, const Row& /*row*/, Diagnoses& /*out*/) {}
  virtual void on_trial_end(const Trial& /*trial*/, Diagnoses& /*out*/) {}
  // Only for a run that has done all its work.
  virtual void on_run_end(Diagnoses& /*out*/) {}

 protected:
  const Experiment& experiment() const { return experiment_; }

 private:
  const Experiment& experiment_;
};

std::unique_ptr<Check> make_metric_check(const Experiment& experiment, const Settings& settings);
std::unique_ptr<Check> make_scheduler_check(const Experiment& experiment,
                                            const Scheduler& scheduler);
std::unique_ptr<Check> make_config_check(const Experiment& experiment);
std::unique_ptr<Check> make_same_failure_check(const Experiment& experiment);
std::unique_ptr<Check> make_failure_region_check(const Experiment& experiment);

}  // namespace stretto
