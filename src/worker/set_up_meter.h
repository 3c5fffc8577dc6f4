#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wire/messages.h"

namespace stretto {

// Measures an attempt's set-up. In an attempt that is profiled, Python writes samples of its stack
// to a file until the first report; python/stretto/_standalone/sampler.py has their form.
class SetUpMeter {
 public:
  SetUpMeter() = default;
  explicit SetUpMeter(const Launch& launch);

  // Empty unless the attempt is profiled.
  const std::string& samples_path() const { return samples_path_; }
  void on_begin();
  void add_cached(double seconds) { seen_.cached += seconds; }
  double seconds_before() const { return seen_.before; }

  // Call it with the length of each step. It completes the first report, and may have a profile
  // after that one and after the second.
  std::optional<SetUpProfile> on_step(double seconds, Report& report);

 private:
  struct Sample {
    double time = 0;
    double seconds = 0;
    bool is_loading = false;
    std::string place;
    std::string source;
  };

  void read_samples();
  SetUpProfile profile(double seconds, double until) const;

  AttemptId attempt_;
  std::string samples_path_;
  double launched_at_ = 0;
  double first_step_ = 0;
  SetUpSeen seen_;
  std::vector<Sample> samples_;
};

}  // namespace stretto
