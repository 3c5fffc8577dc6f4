#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "schedule/rung.h"

namespace stretto {

// One bracket of synchronous successive halving. It promotes the trials that waiting for the whole
// rung would, but each as soon as no result still to come could change its fate.
class Bracket {
 public:
  enum class Fate : std::uint8_t { goes_on, undecided, out };

  // Its trials are those from `first` on.
  Bracket(TrialId first, const std::vector<double>& rung_times, double factor);

  TrialId first() const { return first_; }
  // How many trials it will have; no fewer than it has.
  void resize(std::uint64_t size);
  void add_trial();
  // An ended trial is not waited for and takes nobody's place.
  void set_present(TrialId trial, bool present);

  Fate fate(TrialId trial) const { return trials_[position(trial)].fate; }
  // Whether the trial has come to a rung in which it has no score.
  bool is_due(TrialId trial, double time) const;
  // One that cannot wait is judged at once, by those before it, and is no rival to those that can.
  void arrive(Standing standing, bool can_wait);
  // Promotes an undecided trial, whatever its rank.
  void promote(TrialId trial);
  void eliminate(TrialId trial);
  // Decides all that can be decided, and returns the trials whose fate has changed.
  std::vector<TrialId> decide();

  // How far the trial has come, and with what score.
  std::pair<std::size_t, Standing> record_of(TrialId trial) const;

 private:
  struct Level {
    Rung rung;
    std::uint64_t quota = 0;
    std::uint64_t promoted = 0;
    // Trials on their way here.
    std::uint64_t coming = 0;
    std::set<Standing> waiting;
  };

  struct TrialState {
    // The one that it is on its way to or waits at; past the last, it runs to the end.
    std::size_t level = 0;
    double score = 0;
    Fate fate = Fate::goes_on;
    bool present = true;
  };

  std::size_t position(TrialId trial) const { return index_of(trial) - index_of(first_); }
  template <typename Change>
  void update(TrialId trial, Change change);

  TrialId first_;
  double factor_;
  std::uint64_t size_ = 0;
  std::vector<Level> levels_;
  std::vector<TrialState> trials_;
};

}  // namespace stretto
