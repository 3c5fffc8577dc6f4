// What becomes of a trial when its attempt ends, and when its run is restored.
#pragma once

#include <optional>

#include "schedule/scheduler.h"
#include "state/run_state.h"
#include "wire/messages.h"

namespace stretto {

// Retries that the infrastructure may cause, with no checkpoint between them, before they count.
constexpr std::uint32_t kMaxFreeRetries = 5;

// A trial that returns has run its course, unless it has said that it gives up.
StopReason reason_for_return(const Trial& trial);

// A trial that has only made room is pending, since no scheduler would resume it.
TrialStatus status_after_pause(const Trial& trial);

// What the front end's scheduler gets for its verdict on the report.
Decision decision_for(Verdict verdict, const Report& report);

// `verdict` is the last that the attempt was given; `ending` is set once the run is stopping.
StatusChanged outcome_of(const Settings& settings, const Trial& trial, const Ended& ended,
                         Verdict verdict, std::optional<Ending> ending);

// What ends the trials that are waiting; none if they stay as they are, for a restore.
std::optional<StopReason> closing_reason(Ending ending);

struct ResumeOptions {
  bool unfinished = true;
  bool resume_errored = false;
  bool restart_errored = false;
};

// The change that a restore makes to a trial, if any. One that was running needs a second call.
std::optional<StatusChanged> change_on_restore(const RunState& run, const Trial& trial,
                                               const Scheduler& scheduler,
                                               const ResumeOptions& options);

}  // namespace stretto
