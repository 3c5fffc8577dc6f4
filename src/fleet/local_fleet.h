#pragma once

#include <memory>

#include "fleet/fleet.h"

namespace stretto {

// One agent on this machine, which is replaced if it dies. It opens no port.
std::unique_ptr<Fleet> make_local_fleet(FleetHost host, FleetOptions options, NodeSpec node);

}  // namespace stretto
