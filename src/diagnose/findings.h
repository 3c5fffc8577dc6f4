// Findings that follow from a single observation.
#pragma once

#include <string>

#include "state/experiment.h"

namespace stretto {

Finding config_ignored(std::string evidence);
Finding cold_start(const std::string& cause);
Finding output_cut(const Experiment& experiment, TrialId trial);
Finding searcher_waits(double seconds);
Finding checkpoint_not_loaded(const Experiment& experiment, const Trial& trial);
Finding checkpoint_missing(const Experiment& experiment, const Trial& trial,
                           const std::string& name);
Finding score_attribute_missing(const Experiment& experiment);
Finding nothing_trained(const Experiment& experiment, const Trial& trial);
Finding large_files(const Experiment& experiment, double bytes);
// `who` is "The agent on node1" or the like.
Finding process_frozen(const std::string& who);
Finding cannot_pause(const Experiment& experiment, const Trial& trial, bool row_has_checkpoint);
Finding cannot_clone(const Experiment& experiment, const Trial& trial);
Finding cannot_resize(const Experiment& experiment, const Trial& trial, bool asks_for_checkpoint);
Finding batch_changes(const Experiment& experiment, const Trial& trial);
Finding allocation_refused(const Experiment& experiment, const Trial& trial,
                           const std::string& why);
Finding too_many_threads(const Experiment& experiment, const Trial& trial, std::uint32_t threads);
// None if the trial holds no GPU, or ran too briefly for that to matter.
std::optional<Finding> gpu_unused(const Experiment& experiment, const Trial& trial, double seconds);

}  // namespace stretto
