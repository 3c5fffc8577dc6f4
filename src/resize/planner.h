#pragma once

#include "resize/measurements.h"

namespace stretto {

struct Resize {
  std::uint32_t size = 0;
  std::string reason;
  bool for_good = false;
};

// What the engine knows of the moment, in units of the trial's leading resource.
struct FreeCapacity {
  double now = 0;
  // Free, less what trials that are growing or could start will take.
  std::int64_t spare = 0;
  // What queued trials lack, less what trials that are shrinking will give up.
  std::int64_t wanted = 0;
  // This is what remains of the time budget. It is infinite without one.
  double seconds_left = 0;
  // Queued trials that there is room for.
  std::int64_t starting = 0;
  // What the trials that are being resized gain, in sum.
  std::int64_t promised = 0;
};

// Shares resources between elastic trials, so that the run ends soonest.
class Planner {
 public:
  Planner(const RunState& run, const Measurements& measurements)
      : run_(run), measurements_(measurements) {}

  // Chooses a size for a trial that is starting anyway.
  std::uint32_t size_to_start(const Trial& trial, const FreeCapacity& capacity);
  // Advises on a trial that is at a checkpoint. Returns nothing if no restart would pay.
  std::optional<Resize> advise(const Trial& trial, const FreeCapacity& capacity);

  // The largest size up to `most` that the trial may have; 0 if there is none.
  std::uint32_t allowed_up_to(const Trial& trial, std::int64_t most) const;

 private:
  using Record = Measurements::Record;

  struct Plan {
    std::unordered_map<TrialId, std::uint32_t> sizes;
    // These are the times until the last trial ends, as things are and with those sizes.
    double present_seconds = 0;
    double planned_seconds = 0;
    // The journal's length when it was made.
    std::uint64_t made_at = 0;
    std::string lead;
  };

  const Plan& plan_with(const Trial& trial, const FreeCapacity& capacity);
  std::vector<const Trial*> rivals_of(const Trial& trial) const;
  bool allows(const Trial& trial, std::uint32_t size) const;
  std::uint32_t next_size(const Trial& trial, std::uint32_t size, std::int64_t most) const;
  double seconds_at(const Trial& trial, std::uint32_t size, const FreeCapacity& capacity) const;
  std::optional<Resize> yield_to_queue(const Trial& trial, const FreeCapacity& capacity) const;
  std::optional<Resize> undo(const Trial& trial, const FreeCapacity& capacity) const;
  std::optional<Resize> grow(const Trial& trial, const Plan& plan,
                             const FreeCapacity& capacity) const;
  const Record& record_of(const Trial& trial) const { return *measurements_.find(trial.id); }

  const RunState& run_;
  const Measurements& measurements_;
  Plan plan_;
};

}  // namespace stretto
