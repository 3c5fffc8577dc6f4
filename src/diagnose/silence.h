#pragma once

#include <optional>

#include "state/run_state.h"
#include "wire/messages.h"

namespace stretto {

// The gaps between one attempt's reports.
struct Pace {
  double last_heard = 0;
  double longest_step = 0;
  std::uint64_t steps = 0;
  // No inspection is made before this time.
  double not_before = 0;
};

// Decides when a trial's silence is worth a look, and what to say. It never ends a trial.
class SilenceWatch {
 public:
  explicit SilenceWatch(double shortest_silence) : shortest_silence_(shortest_silence) {}

  void on_step(Pace& pace, double now);
  // Never later than the truth, although a peer's first step can bring that forward.
  double next_look(const Pace& pace, double now) const;
  // Returns nothing if the silence is not long after all.
  std::optional<Inspect> inspection_due(AttemptId attempt, Pace& pace, double now) const;
  std::optional<Finding> judge(const RunState& run, const Inspection& inspection, const Pace& pace,
                               double now) const;

 private:
  std::optional<double> usual_step(const Pace& pace) const;
  double due_at(const Pace& pace) const;
  bool long_even_if_busy(const Pace& pace, double now) const;

  double shortest_silence_;
  std::optional<double> longest_step_in_run_;
};

}  // namespace stretto
