#pragma once

#include <memory>
#include <vector>

#include "diagnose/check.h"
#include "resize/measurements.h"
#include "schedule/scheduler.h"
#include "schedule/stop_rule.h"
#include "state/run_state.h"

namespace stretto {

// The run's state, and every policy whose own state follows from its facts. New facts and replayed
// ones take the same path through it, which is why a restored run decides as the original would.
class Policies {
 public:
  // Policies are made from `settings`, which may be newer than those in the entries replayed.
  explicit Policies(const Settings& settings);

  void replay(const Entry& entry);
  // Takes a new fact in, and returns what the checks make of it.
  NewFindings absorb(const Entry& entry);
  // Shows a new report to the stop rules and then to the scheduler.
  Decision judge(const Trial& trial, const Report& report, bool stopped_by_frontend);
  // Returns none while the last one's forecast has not come.
  std::optional<ForecastTask> take_forecast_task();
  void on_forecast(Forecast forecast);
  bool awaits_forecast() const { return awaits_forecast_; }
  NewFindings review_finished_run();
  bool rules_stop_run() const;

  const RunState& state() const { return *run_; }
  std::shared_ptr<const RunState> share_state() const { return run_; }
  const Measurements& measurements() const { return measurements_; }
  const Scheduler& scheduler() const { return *scheduler_; }
  bool scheduler_clones() const { return kind_.clones; }
  bool frontend_schedules() const { return kind_.about.name == kFrontendAlgorithm; }

 private:
  bool rules_stop(const Trial& trial, const Report& report);
  void note_length(const Trial& trial);

  std::shared_ptr<RunState> run_ = std::make_shared<RunState>();
  const SchedulerKind& kind_;
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<std::unique_ptr<StopRule>> stop_rules_;
  std::vector<std::unique_ptr<Check>> checks_;
  Measurements measurements_{*run_};
  bool awaits_forecast_ = false;
  // It is being fitted in a space that the run no longer has.
  bool forecast_is_stale_ = false;
  // The number of reports after which every trial so far has returned; 0 once they differ.
  std::optional<std::uint64_t> length_;
};

}  // namespace stretto
