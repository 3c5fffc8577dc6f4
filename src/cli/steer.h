#pragma once

#include <string>
#include <vector>

namespace stretto {

// Carries out stop, pause, continue, add or set, which is the first of the words. Returns what to
// tell the user, and throws an Error if the instruction is refused.
std::string steer(const std::vector<std::string>& words);

}  // namespace stretto
