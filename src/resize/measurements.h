#pragma once

#include <map>
#include <unordered_map>

#include "state/run_state.h"

namespace stretto {

// What the journal shows of elastic trials: how fast they are at each size, what a restart costs
// them, and how long trials turn out to be.
class Measurements {
 public:
  struct Mean {
    double value = 0;
    double count = 0;

    // The latest few count most.
    void add(double sample) { value += (sample - value) / std::min(++count, 8.0); }
  };

  struct Record {
    // These are the latest attempt's size, and the last size before it that differed.
    std::uint32_t size = 0;
    std::uint32_t former_size = 0;
    // The last at which it saved a checkpoint.
    std::uint32_t proven_size = 0;
    // Its range, less the sizes at which it has failed.
    std::uint32_t floor = 0;
    std::uint32_t ceiling = 0;
    // How often it has shrunk after growing, or the reverse.
    std::uint32_t reversals = 0;
    std::uint64_t resized_at_step = 0;
    bool can_resume = false;
    std::map<std::uint32_t, Mean> step_seconds;
    // The share of a step that more size does not shorten, from two of its own sizes.
    std::optional<double> serial_share;
    std::optional<double> restart_seconds;

    // The latest attempt.
    std::uint32_t placed_size = 0;
    bool resumed = false;
    std::uint64_t steps = 0;
    double heard_at = 0;
    double first_step_seconds = 0;
  };

  explicit Measurements(const RunState& run) : run_(run) {}

  // Call it after the entry has been applied to the run.
  void observe(const Entry& entry);

  // Null unless the trial is elastic, has been placed and has not ended.
  const Record* find(TrialId trial) const;
  // Whether any trial has been timed at two sizes.
  bool knows_scaling() const { return scaled_trials_ > 0; }
  // Returns nothing until some step has been timed.
  std::optional<double> step_seconds(const Record& record, std::uint32_t size) const;
  double restart_seconds(const Record& record) const;
  // The mean for trials that have come this far and been told to go on.
  double steps_left(const Trial& trial, double now) const;
  // Infinite without max_t or a stop rule.
  double steps_to_limit(const Trial& trial) const;
  // How much of the trial's predicted scaling rests on no measurement, from 0 to 1.
  double assumed_part(const Record& record) const;
  // Its own or, before it has reported, another trial's. 0 for none.
  std::uint32_t global_batch(const Trial& trial) const {
    return trial.last ? trial.last->global_batch : global_batch_;
  }

 private:
  struct Endings {
    double returned = 0;
    double stopped = 0;
  };

  void on_placed(const Trial& trial, double now);
  static void on_sized(const Trial& trial, Record& record);
  void on_report(const Report& report, Record& record, double now);
  void on_status(const Trial& trial, const StatusChanged& change);
  void learn_scaling(Record& record);
  double serial_share(const Record& record) const;

  const RunState& run_;
  std::unordered_map<TrialId, Record> records_;
  std::map<std::uint64_t, Endings> lengths_;
  std::optional<double> step_limit_;
  bool limit_is_length_ = false;
  double serial_shares_ = 0;
  double scaled_trials_ = 0;
  Mean start_seconds_;
  Mean restart_seconds_;
  // This is how long a step takes at size 1.
  Mean usual_step_;
  std::uint32_t global_batch_ = 0;
};

}  // namespace stretto
