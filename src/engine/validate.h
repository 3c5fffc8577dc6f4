#pragma once

#include "journal/settings.h"

namespace stretto {

// Throws an Error of kind `invalid` for settings with which no run could work.
void validate(const Settings& settings);

}  // namespace stretto
