#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/run_state.h"

namespace stretto {

// Tells from a resumed trial's first report whether it has really gone on from its checkpoint. It
// learns which metrics count epochs or steps, whatever they are called.
class RestartWatch {
 public:
  explicit RestartWatch(const RunState& run) : run_(run) {}

  // Each is given a report before the run has taken it in.
  void learn_from(const Trial& trial, const Report& report);
  // The counter that the report has at its first value again, if any.
  std::optional<std::string> restarted_counter(const Trial& trial, const Report& report) const;
  // Whether a counter shows that it has gone on, which it can also do from files of its own.
  bool counts_on(const Trial& trial, const Report& report) const;
  // Whether a model that had learnt nothing since would report just this.
  bool repeats_first_report(const Trial& trial, const Report& report) const;
  Finding epochs_repeat(const Trial& trial, const Report& report, const std::string& counter) const;

 private:
  // A whole number that is the same in every trial's first report.
  struct Counter {
    std::string name;
    double first = 0;
    // So far it has risen with every report.
    bool rises = false;
  };

  const RunState& run_;
  std::optional<std::vector<Counter>> counters_;
  std::size_t reports_seen_ = 0;
};

}  // namespace stretto
