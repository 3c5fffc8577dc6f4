// Works out from a run's journal how one of its trials was started.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/run_view.h"
#include "wire/messages.h"

namespace stretto {

struct ReplayPlan {
  // It is for one process on this machine. Its paths still lead into the run.
  Launch launch;
  // The report at which something from outside ended the trial, or gave it another config.
  std::optional<std::uint64_t> stop_at;
  // Each says in which way the replay cannot be as the trial was.
  std::vector<std::string> notes;
};

// The replay begins where the trial's results do. With `last_start` it begins where the trial last
// went on from a checkpoint.
ReplayPlan plan_replay(const RunView& view, const Trial& trial, bool last_start);

}  // namespace stretto
