#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/experiment.h"

namespace stretto {

// Tells from a resumed trial's first report whether it has really gone on from its checkpoint. It
// learns which metrics count epochs or steps, whatever they are called.
class RestartWatch {
 public:
  explicit RestartWatch(const Experiment& experiment) : experiment_(experiment) {}

  // Each is given a row before the experiment has taken it in.
  void learn_from(const Trial& trial, const Row& row);
  // The counter that the row has at its first value again, if any.
  std::optional<std::string> restarted_counter(const Trial& trial, const Row& row) const;
  // Whether a counter shows that it has gone on, which it can also do from files of its own.
  bool counts_on(const Trial& trial, const Row& row) const;
  // Whether a model that had learnt nothing since would report just this.
  bool repeats_first_row(const Trial& trial, const Row& row) const;
  Finding epochs_repeat(const Trial& trial, const Row& row, const std::string& counter) const;

 private:
  // A whole number that is the same in every trial's first row.
  struct Counter {
    std::string name;
    double first = 0;
    // So far it has risen with every report.
    bool rises = false;
  };

  const Experiment& experiment_;
  std::optional<std::vector<Counter>> counters_;
  std::size_t rows_seen_ = 0;
};

}  // namespace stretto
