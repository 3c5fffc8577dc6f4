#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/ids.h"
#include "core/row.h"
#include "core/spec.h"

namespace stretto {

struct Decision {
  Verdict verdict = Verdict::proceed;
  StopReason reason = StopReason::none;
};

// The earliest point at which a scheduler can judge a trial.
struct FirstRung {
  std::string time_attr;
  double time = 0;
};

// Decides which trials go on; this base lets all of them. A restore rebuilds a scheduler's state
// by replaying the same calls from the journal, and drops the answers.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // May pause only at a row that `can_pause`.
  virtual Decision on_result(TrialId /*trial*/, const Row& /*row*/) { return {}; }
  virtual void on_paused(TrialId /*trial*/) {}
  virtual void on_unpaused(TrialId /*trial*/) {}
  // The trial ran its full course: nothing cut it short.
  virtual void on_completed(TrialId /*trial*/) {}

  // The paused trial that should get the next free slot. With `last_call`, nothing else is left
  // to run, and the paused trials end unless one is named.
  virtual std::optional<TrialId> next_to_resume(bool /*last_call*/) const { return std::nullopt; }
  // Whether a trial whose last row is this one has had all the time it may have.
  virtual bool exhausted(const Row& /*row*/) const { return false; }

  virtual std::optional<FirstRung> first_rung() const { return std::nullopt; }
  virtual bool pauses() const { return false; }
};

// The objective of the scheduler, or else of the run. Refuses a part that both set.
Objective effective_objective(const Spec& scheduler, const Objective& of_run);

std::unique_ptr<Scheduler> make_scheduler(const Spec& spec, const Objective& objective,
                                          std::uint64_t seed);

}  // namespace stretto
