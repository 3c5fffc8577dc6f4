#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/ids.h"
#include "core/report.h"
#include "core/spec.h"

namespace stretto {

struct Decision {
  Verdict verdict = Verdict::proceed;
  StopReason reason = StopReason::none;
  // Pause instead of proceeding if a trial that has not run yet waits for the slot.
  bool yields = false;
  // A trial that saves on request should do so before it proceeds.
  bool wants_checkpoint = false;
  // The scheduler had to make do, because the report cannot pause.
  bool wanted_to_pause = false;
};

constexpr Decision kStopEarly{Verdict::stop, StopReason::scheduler};
constexpr Decision kPause{Verdict::pause};

enum class Phase : std::uint8_t {
  // Created, to be retried, or put aside until the run has more time.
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
  // A new trial.
  contested,
  // Nothing, for now.
  spare,
  // Nothing, and no trial is running either. The paused ones end unless one resumes.
  last_call,
};

// A paused trial is to go on from another's newest checkpoint, with a mutation of its config.
struct Exploit {
  TrialId trial{};
  TrialId source{};
};

// The earliest point at which a scheduler can judge a trial.
struct FirstRung {
  std::string time_attr;
  double time = 0;
  // The option that moves it.
  std::string option = "grace_period";
};

// Decides which trials go on. A restore rebuilds a scheduler's state by replaying the on_ calls
// from the journal, and drops the answers. The settings may have changed since, so what trials are
// said to do need not be what this scheduler would have had them do.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // How many trials the run will have in all; none if it has no end.
  virtual void on_plan(std::optional<std::uint64_t> /*trials*/) {}
  // The first call for a trial comes when it is created, and so in order of their ids.
  virtual void on_phase(TrialId /*trial*/, Phase /*phase*/) {}
  // May pause or yield only at a report that `can_pause`. A rerun repeats reports.
  virtual Decision on_report(TrialId /*trial*/, const Report& /*report*/) { return {}; }
  // It belongs to the report at `sequence`.
  virtual void on_checkpoint(TrialId /*trial*/, std::uint64_t /*sequence*/) {}
  virtual void on_cloned(Exploit /*exploit*/) {}

  // These name paused trials, and are asked in this order until they name none.
  virtual std::optional<TrialId> next_to_stop() const { return std::nullopt; }
  virtual std::optional<Exploit> next_to_clone() const { return std::nullopt; }
  virtual std::optional<TrialId> next_to_resume(SlotDemand /*demand*/) const {
    return std::nullopt;
  }

  // Whether a trial whose last report is this one has had all the time it may have.
  virtual bool exhausted(const Report& /*report*/) const { return false; }
  virtual std::optional<FirstRung> first_rung() const { return std::nullopt; }
  // Whether the user has asked for pauses, and should hear of it when there can be none.
  virtual bool pauses() const { return false; }
  virtual bool clones() const { return false; }
};

// The name under which the settings hold a scheduler that the front end runs.
constexpr std::string_view kFrontendScheduler = "frontend";

// The objective of the scheduler, or else of the run. Refuses a part that both set.
Objective effective_objective(const Spec& scheduler, const Objective& of_run);

std::unique_ptr<Scheduler> make_scheduler(const Spec& spec, const Objective& objective,
                                          std::uint64_t seed);

}  // namespace stretto
