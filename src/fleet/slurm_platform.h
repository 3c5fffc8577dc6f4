#pragma once

#include <memory>

#include "fleet/platform.h"

namespace stretto {

bool is_in_slurm_job();
// The trials go to the job's nodes, unless the user has `chosen` another platform. The job's time
// limit holds in either case.
std::shared_ptr<Platform> make_slurm_platform(const PlatformOptions& options,
                                              std::shared_ptr<Platform> chosen);

}  // namespace stretto
