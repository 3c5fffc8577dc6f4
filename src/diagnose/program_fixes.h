#pragma once

#include "journal/facts.h"

namespace stretto {

// The finding with a fix that a user of `stretto run` can follow, where the usual one is Python's.
Finding for_programs(Finding finding);

}  // namespace stretto
