// A launcher in another process, for a front end that cannot import Ray.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fleet/launcher.h"

namespace stretto {

// `command` must call serve_launcher().
std::shared_ptr<Launcher> make_helper_launcher(std::vector<std::string> command);
// Returns when the front end has gone, with the launcher stopped.
void serve_launcher(Launcher& launcher);

}  // namespace stretto
