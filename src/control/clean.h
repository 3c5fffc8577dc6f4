// Frees checkpoints of a run that no driver has.
#pragma once

#include "control/clean_plan.h"

namespace stretto {

// Refuses a folder that a driver has, and one whose latest state may lie elsewhere.
void require_cleanable(const RunLocation& location);

// Records the removals in a new segment of the journal, and then deletes the files. It changes
// nothing if the run has changed since `view`, from which the plan was made, was read.
void free_checkpoints(const RunView& view, const CleanPlan& plan);

}  // namespace stretto
