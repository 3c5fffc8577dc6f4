#pragma once

#include <optional>
#include <vector>

#include "core/report.h"

namespace stretto {

// Divides the trials' time into set-up and training. An attempt's set-up is what comes before its
// first step, and the time by which that step is longer than its later ones. Until it has a second
// step, it is taken to be like the attempts before it.
class SetUpClock {
 public:
  void on_report(TrialId trial, const Report& report);

  // These are summed over all attempts.
  double seconds() const;
  double training_seconds() const { return all_seconds_ - seconds(); }
  double share() const { return all_seconds_ > 0 ? seconds() / all_seconds_ : 0; }

  std::uint64_t attempts() const { return attempts_; }
  // Those of them that were profiled.
  std::uint64_t profiles() const { return profiles_; }
  // From the start of an attempt to its first report.
  double longest_start() const { return longest_start_; }

 private:
  // Both leave out the time in cached functions, which is counted as it is measured.
  struct Attempt {
    double first_step = 0;
    double estimate = 0;
  };

  void on_first_report(Attempt& attempt, const Report& report);

  // It is indexed by trial.
  std::vector<Attempt> latest_;
  // Recent attempts count for more, since the first ones also pay for what is then preloaded.
  std::optional<double> usual_;
  bool has_compared_steps_ = false;
  double measured_ = 0;
  // Noise in the steps makes single estimates negative, and cancels out in this sum.
  double estimated_ = 0;
  double all_seconds_ = 0;
  std::uint64_t attempts_ = 0;
  std::uint64_t profiles_ = 0;
  double longest_start_ = 0;
};

}  // namespace stretto
