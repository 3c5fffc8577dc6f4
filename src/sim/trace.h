#pragma once

#include <string>

#include "journal/facts.h"
#include "wire/messages.h"

namespace stretto::sim {

// One line each, with what matters to someone who follows a run.
std::string describe(const Fact& fact);
std::string describe(const Message& message);

}  // namespace stretto::sim
