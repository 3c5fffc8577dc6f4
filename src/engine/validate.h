#pragma once

#include "journal/settings.h"

namespace stretto {

// Refuses settings that no run could work with. Plug-ins check their own options when made.
void validate(const Settings& settings);
void validate(const CheckpointPolicy& policy);

}  // namespace stretto
