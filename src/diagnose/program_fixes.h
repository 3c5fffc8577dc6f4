#pragma once

#include "journal/facts.h"

namespace stretto {

// The finding as the run's front end would word it: with its names for settings, and for
// `stretto run` with a fix that a program can follow.
Finding worded_for(const Settings& settings, Finding finding);

}  // namespace stretto
