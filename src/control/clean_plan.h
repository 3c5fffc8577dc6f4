// Chooses the checkpoints that `stretto clean` frees.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/run_view.h"

namespace stretto {

struct CleanRule {
  enum class Keep : std::uint8_t { all, best_and_last, best, last };

  // Which of its checkpoints a trial keeps.
  Keep keep = Keep::best_and_last;
  // Only this many of the best trials keep any.
  std::optional<std::size_t> trials;
  // If it is not complete, the run's own is used.
  Objective objective;
};

// Why a checkpoint stays although the rule would take it.
enum class SpareReason : std::uint8_t { best, unfinished, restorable, cloned, superseded };

struct CleanPlan {
  struct Removal {
    CheckpointRemoved checkpoint;
    std::string path;
    std::uint64_t bytes = 0;
    // The journal has its removal already, and whoever wrote that did not get to the files.
    bool is_recorded = false;
  };

  // In the order of the trials.
  std::vector<Removal> removals;
  // How many the rule keeps, and how many more stay for each reason.
  std::size_t kept = 0;
  std::map<SpareReason, std::size_t> spared;
  // What trials_called_on() gave when the plan was made.
  std::set<TrialId> called_on;

  std::uint64_t bytes() const;
};

// The trials that instructions in the inbox will have the next driver carry on, or start from.
std::set<TrialId> trials_called_on(const RunLocation& location);

// It only reads. A rule that needs a metric is refused if there is none to rank by.
CleanPlan plan_clean(RunView& view, const CleanRule& rule);

}  // namespace stretto
