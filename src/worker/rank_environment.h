#pragma once

#include "wire/messages.h"

namespace stretto {

// The variables that a process gets on top of the warm Python's. A rank gets torchrun's, but for
// MASTER_PORT, which is not known yet.
std::vector<std::pair<std::string, std::string>> environment_for(const Launch& launch);

// The positions of its own GPUs among those that it sees.
std::vector<std::size_t> own_devices(const Launch& launch);

}  // namespace stretto
