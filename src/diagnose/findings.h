// Findings that follow from a single observation.
#pragma once

#include <string>

#include "state/run_state.h"
#include "wire/messages.h"

namespace stretto {

Finding config_ignored(std::string evidence);
Finding cold_start(const std::string& cause);
Finding finding_for(const RunState& run, const StartedCold& cold);
Finding finding_for(const RunState& run, const CacheFull& full);
Finding no_room_to_suspend(const RunState& run, const Trial& trial);
Finding output_cut(const RunState& run, TrialId trial);
Finding searcher_waits(double seconds);
Finding checkpoint_not_loaded(const RunState& run, const Trial& trial);
Finding checkpoint_missing(const RunState& run, const Trial& trial, const std::string& name);
Finding score_attribute_missing(const RunState& run);
Finding nothing_trained(const RunState& run, const Trial& trial);
Finding large_files(const RunState& run, double bytes);
// `who` is "The agent on node1" or the like.
Finding process_frozen(const std::string& who);
Finding cannot_pause(const RunState& run, const Trial& trial, bool report_has_checkpoint);
Finding cannot_clone(const RunState& run, const Trial& trial);
Finding cannot_resize(const RunState& run, const Trial& trial, bool asks_for_checkpoint);
Finding batch_changes(const RunState& run, const Trial& trial);
Finding allocation_refused(const RunState& run, const Trial& trial, const std::string& why);
Finding too_many_threads(const RunState& run, const Trial& trial, std::uint32_t threads);
// Returns nothing if the trial holds no GPU, or ran too briefly for that to matter.
std::optional<Finding> gpu_unused(const RunState& run, const Trial& trial, double seconds);

Finding waits_for_lent_gpus(const RunState& run, const Trial& trial);

}  // namespace stretto
