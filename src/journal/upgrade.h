#pragma once

#include "journal/facts.h"

namespace stretto {

// Rewrites a fact that format 1 stored in another shape. Any other stays as it is.
void upgrade(Fact& fact);

}  // namespace stretto
