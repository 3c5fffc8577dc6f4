#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/random.h"
#include "core/registry.h"
#include "schedule/forecast.h"
#include "search/searcher.h"
#include "state/run_state.h"

namespace stretto {

struct Decision {
  Verdict verdict = Verdict::proceed;
  StopReason reason = StopReason::none;
  // The trial pauses after all if one that has not run yet waits for the slot.
  bool yields = false;
  // A trial that saves on request should do so before it proceeds.
  bool wants_checkpoint = false;
  // The scheduler would have paused the trial, but it cannot be paused at this report.
  bool wanted_to_pause = false;
  std::optional<ValueForecast> forecast;
};

constexpr Decision kStopEarly{Verdict::stop, StopReason::scheduler};
constexpr Decision kPause{Verdict::pause};

// A trial's status, as far as it matters to a scheduler.
enum class Phase : std::uint8_t {
  // It is new, is to be retried, is in the user's hands, or is put aside until there is more time.
  waiting,
  running,
  paused,
  // A restore can make a trial wait again after either of these.
  cut_short,
  completed,
};

constexpr bool has_ended(Phase phase) { return phase >= Phase::cut_short; }

// What else a free slot could be used for.
enum class SlotDemand : std::uint8_t {
  // A new trial could have it.
  contested,
  // Nothing else wants it for now.
  spare,
  // Nothing else wants it and no trial is running, so the paused ones end unless one resumes.
  last_call,
};

// A paused trial is to go on from another's newest checkpoint, with a new config.
struct Exploit {
  TrialId trial{};
  TrialId source{};
  // It may be slow. It runs off the engine's thread, so it holds copies of all that it reads.
  std::function<Value(Random&)> fit_config;
};

// The earliest time at which a scheduler can judge a trial, and the option that moves it.
struct FirstRung {
  double time = 0;
  std::string option = "grace_period";
};

struct SchedulerTraits {
  // The reported value by which it measures how far a trial has come.
  std::string time_attr;
  // A trial is stopped when it gets this far.
  std::optional<double> max_t;
  std::optional<FirstRung> first_rung;
  // The user has asked for pauses, and should hear of it when there can be none.
  bool needs_pauses = false;
  bool may_pause = needs_pauses;
  // A pause says that the trial is behind. Otherwise it may only be taking its turn.
  bool pauses_judge = false;
  // It decides by forecasts, which come when they are ready. So a restore may decide otherwise.
  bool forecasts = false;
};

// What a scheduler is made from.
struct SchedulerTask {
  // It has every option that the scheduler declares.
  Spec spec;
  const Settings& settings;
  // The scheduler may read the run at any time, and never changes it.
  const RunState& run;
};

// Decides which trials go on. It learns from every report, but is asked to decide only about new
// ones: a restore replays the reports and tells it the recorded verdicts. The settings may have
// changed since, so those need not be the verdicts that this scheduler would have given.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  const SchedulerTraits& traits() const { return traits_; }
  bool has_reached_max_t(const Report& report) const;

  // Takes in a report that the run has not recorded yet. A trial that runs again repeats reports.
  virtual void learn(TrialId /*trial*/, const Report& /*report*/) {}
  // Is asked about the report that learn() has just been given. It may pause or yield only if that
  // `can_wait()`.
  virtual Decision decide(TrialId /*trial*/, const Report& /*report*/) const { return {}; }
  // Give it every fact once the run has taken that in. It calls the next two.
  void observe(const Fact& fact);
  // The first call for a trial comes when it is created, and so in order of their ids.
  virtual void on_phase(TrialId /*trial*/, Phase /*phase*/) {}
  // It gets all else, such as the verdict in a Reported, or a change in the number of trials.
  virtual void on_fact(const Fact& /*fact*/) {}

  // These name paused trials, and are asked in this order until they name none.
  virtual std::optional<TrialId> next_to_stop() const { return std::nullopt; }
  virtual std::optional<Exploit> next_to_clone() const { return std::nullopt; }
  virtual std::optional<TrialId> next_to_resume(SlotDemand /*demand*/) const {
    return std::nullopt;
  }

  // A task is given to make_forecast() off the engine's thread, and no other is taken until its
  // result has come back.
  virtual std::optional<ForecastTask> take_forecast_task() { return std::nullopt; }
  virtual void on_forecast(Forecast /*forecast*/) {}  // NOLINT(performance-unnecessary-value-param)
  virtual Advice advice() const { return {}; }

 protected:
  explicit Scheduler(const SchedulerTask& task) : run_(task.run) {
    traits_.time_attr = task.spec.string("time_attr");
  }
  const RunState& run() const { return run_; }
  // UINT64_MAX if the run has no end.
  std::uint64_t planned_trials() const { return run_.planned_trials().value_or(UINT64_MAX); }
  SchedulerTraits& own_traits() { return traits_; }

 private:
  const RunState& run_;
  SchedulerTraits traits_;
};

// A scheduler's file defines a constant Registered<SchedulerKind>.
struct SchedulerKind {
  static constexpr std::string_view kNoun = "scheduler";
  // Every scheduler takes these too.
  static std::vector<AlgorithmOption> common_options();

  Algorithm about;
  std::unique_ptr<Scheduler> (*make)(const SchedulerTask&);
  // It makes trials go on from each other's checkpoints.
  bool clones = false;
};

template <typename Own>
std::unique_ptr<Scheduler> scheduler_of(const SchedulerTask& task) {
  return std::make_unique<Own>(task);
}

AlgorithmOption time_attr_option(const char* fallback);
// Whether the fact can change how many trials the run will have.
bool changes_plan(const Fact& fact);

const SchedulerKind& scheduler_kind(const Settings& settings);
// `run` must outlive the scheduler.
std::unique_ptr<Scheduler> make_scheduler(const Settings& settings, const RunState& run);
// Refuses a scheduler that has no max_t.
void change_max_t(Settings& settings, double max_t);

}  // namespace stretto
