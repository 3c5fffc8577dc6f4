
#include "schedule/scheduler.h"

namespace stretto {
namespace {

// It also resumes the trials that another scheduler paused before a restore.
class Fifo final : public Scheduler {
 public:
  explicit Fifo(const SchedulerTask& task) : Scheduler(task) {}

  void on_phase(TrialId trial, Phase phase) override {
    if (phase == Phase::paused) {
      paused_.insert(trial);
    } else {
      paused_.erase(trial);
    }
  }

  std::optional<TrialId> next_to_resume(SlotDemand /*demand*/) const override {
    return paused_.first();
  }

 private:
  TrialSet paused_;
};

SchedulerKind describe_fifo() {
  return {{"fifo", {}, "Lets every trial run to its end"}, scheduler_of<Fifo>};
}
const Registered<SchedulerKind> fifo(describe_fifo);

// It decides nothing, since the engine asks the front end's own scheduler.
class FrontendScheduler final : public Scheduler {
 public:
  explicit FrontendScheduler(const SchedulerTask& task) : Scheduler(task) {
    own_traits() = {.needs_pauses = true};
  }
};

SchedulerKind describe_frontend_scheduler() {
  return {{kFrontendAlgorithm}, scheduler_of<FrontendScheduler>};
}
const Registered<SchedulerKind> frontend_scheduler(describe_frontend_scheduler);

}  // namespace
}  // namespace stretto
