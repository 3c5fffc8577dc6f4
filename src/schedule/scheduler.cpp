#include "schedule/scheduler.h"

#include "core/error.h"
#include "schedule/asha.h"

namespace stretto {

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
  if (spec.name.empty() || spec.name == "fifo") return std::make_unique<Scheduler>();
  require(spec.name == "asha", "There is no scheduler named '{}'.", spec.name);
  return std::make_unique<Asha>(spec, objective, seed);
}

}  // namespace stretto
