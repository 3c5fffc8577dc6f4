#pragma once

#include "wire/messages.h"

namespace stretto {

// The variables that a process gets on top of the warm Python's. A rank gets torchrun's, but for
// MASTER_PORT, which is not known yet. torch's ranks pick their own GPU among the gang's, while
// other libraries take the first that they see.
std::vector<std::pair<std::string, std::string>> environment_for(const Launch& launch,
                                                                 bool sees_gangs_gpus);

// The positions of its own GPUs among those that this process sees.
std::vector<std::size_t> own_devices(const Launch& launch);

}  // namespace stretto
