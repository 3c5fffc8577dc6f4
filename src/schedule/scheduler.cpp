#include "schedule/scheduler.h"

#include <set>

#include "core/error.h"
#include "schedule/asha.h"
#include "schedule/auto_halving.h"
#include "schedule/hyperband.h"
#include "schedule/listed_rungs.h"
#include "schedule/median.h"
#include "schedule/pbt.h"

namespace stretto {
namespace {

// Lets every trial run to its end, those too that another scheduler paused before a restore.
class Fifo final : public Scheduler {
 public:
  void on_phase(TrialId trial, Phase phase) override {
    if (phase == Phase::paused) {
      paused_.insert(trial);
    } else {
      paused_.erase(trial);
    }
  }

  std::optional<TrialId> next_to_resume(SlotDemand /*demand*/) const override {
    return paused_.empty() ? std::nullopt : std::optional(*paused_.begin());
  }

 private:
  std::set<TrialId> paused_;
};

// The engine asks the front end instead.
class StandIn final : public Scheduler {
 public:
  bool pauses() const override { return true; }
};

}  // namespace

Objective effective_objective(const Spec& scheduler, const Objective& of_run) {
  Objective own{scheduler.string("metric"), parse_mode(scheduler.string("mode"))};
  require((own.metric.empty() || of_run.metric.empty()) &&
              (own.mode == Mode::unset || of_run.mode == Mode::unset),
          "metric or mode is set on both the run and the scheduler. Remove it from the scheduler, "
          "which takes the run's.");
  if (own.metric.empty()) own.metric = of_run.metric;
  if (own.mode == Mode::unset) own.mode = of_run.mode;
  // A trial that reports a bare number has it stored under this name.
  if (own.metric.empty() && own.mode != Mode::unset) own.metric = "_metric";
  return own;
}

std::unique_ptr<Scheduler> make_scheduler(const Spec& spec, const Objective& objective,
                                          std::uint64_t seed) {
  if (spec.name.empty() || spec.name == "fifo") return std::make_unique<Fifo>();
  if (spec.name == kFrontendScheduler) return std::make_unique<StandIn>();
  if (spec.name == "auto") return std::make_unique<AutoHalving>(spec, objective);
  if (spec.name == "hyperband") return std::make_unique<HyperBand>(spec, objective);
  if (spec.name == "median") return std::make_unique<MedianRule>(spec, objective);
  if (spec.name == "pbt") return std::make_unique<Pbt>(spec, objective, seed);
  require(spec.name == "asha", "There is no scheduler named '{}'.", spec.name);
  if (spec.option("rungs") != nullptr) return std::make_unique<ListedRungs>(spec, objective);
  return std::make_unique<Asha>(spec, objective, seed);
}

}  // namespace stretto
