// The files that a trial leaves in the folder where it works.
#pragma once

#include <cstdint>
#include <string>

#include "results/trial_folder.h"

namespace stretto {

// For a trial that has ended: moves them up into its own folder, and returns their size. A name
// that our files have gets the prefix "working_", and anything else that is in the way goes into
// earlier_N. Ranks' files are merged as in a checkpoint.
std::uint64_t keep_working_files(const std::string& trial_path, bool is_gang,
                                 const FileOptions& options);
// The size of rank 0's so far.
std::uint64_t working_files_size(const std::string& trial_path);

}  // namespace stretto
