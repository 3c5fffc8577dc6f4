#include "schedule/scheduler.h"

#include "core/error.h"

namespace stretto {
namespace {

Phase phase_of(const Trial& trial, const Scheduler& scheduler) {
  if (trial.status == TrialStatus::paused && trial.order == Order::none) return Phase::paused;
  // A restore with more time takes such a trial up again, and without, nothing more happens.
  if (!trial.is_final() || trial.stop_reason == StopReason::time_budget) return Phase::waiting;
  const bool max_t_was_raised = trial.stop_reason == StopReason::max_t && trial.last &&
                                !scheduler.has_reached_max_t(*trial.last);
  return trial.completed() && !max_t_was_raised ? Phase::completed : Phase::cut_short;
}

}  // namespace

bool Scheduler::has_reached_max_t(const Report& report) const {
  return traits_.max_t && report.number(traits_.time_attr) >= traits_.max_t;
}

void Scheduler::observe(const Fact& fact) {
  if (const auto* created = std::get_if<TrialCreated>(&fact)) {
    if (changes_plan(fact)) on_fact(fact);
    on_phase(created->trial, Phase::waiting);
  } else if (const auto* placed = std::get_if<AttemptPlaced>(&fact)) {
    on_phase(placed->trial, Phase::running);
  } else if (const auto* change = std::get_if<StatusChanged>(&fact)) {
    on_phase(change->trial, phase_of(run_.trial(change->trial), *this));
  } else {
    on_fact(fact);
  }
  const auto* instructed = std::get_if<Instructed>(&fact);
  const auto* given = instructed == nullptr ? nullptr : instructed->accepted<TrialInstruction>();
  if (given == nullptr) return;
  for (const TrialId id : given->trials) {
    if (run_.trial(id).status == TrialStatus::paused) on_phase(id, Phase::waiting);
  }
}

std::vector<AlgorithmOption> SchedulerKind::common_options() {
  return {{"metric", {}, "What it ranks trials by, if the run has no metric"},
          {"mode", {}, "Whether min or max is best, if the run has no mode"}};
}

AlgorithmOption time_attr_option(const char* fallback) {
  return {"time_attr", fallback, "The reported value that measures how far a trial has come"};
}

bool changes_plan(const Fact& fact) {
  if (const auto* created = std::get_if<TrialCreated>(&fact)) return created->rerun_of.has_value();
  return std::holds_alternative<RunStarted>(fact) || std::holds_alternative<SearchEnded>(fact) ||
         std::holds_alternative<Instructed>(fact);
}

const SchedulerKind& scheduler_kind(const Settings& settings) {
  return Registered<SchedulerKind>::find(settings.scheduler.name);
}

std::unique_ptr<Scheduler> make_scheduler(const Settings& settings, const RunState& run) {
  const SchedulerKind& kind = scheduler_kind(settings);
  return kind.make({kind.about.with_defaults(settings.scheduler), settings, run});
}

void change_max_t(Settings& settings, double max_t) {
  Spec& spec = settings.scheduler =
      scheduler_kind(settings).about.with_defaults(settings.scheduler);
  const Value* former = spec.options.find("max_t");
  require(former != nullptr, "max_t belongs to a scheduler such as ASHA, and this run has none.");
  Dict& options = *spec.options.as<Dict>();
  if (spec.option("first_max_t") == nullptr) set(options, "first_max_t", Value(*former));
  set(options, "max_t", max_t);
}

}  // namespace stretto
