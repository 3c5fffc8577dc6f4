#pragma once

#include <functional>
#include <memory>

#include "fleet/platform.h"
#include "worker/session.h"

namespace stretto {

// Runs each attempt on a thread of this process, where it can use what the caller has captured. A
// thread cannot be killed, so one that is to end is told that at its next report.
std::shared_ptr<Platform> make_thread_platform(NodeSpec node,
                                               std::function<void(Session&, const Launch&)> body);

}  // namespace stretto
