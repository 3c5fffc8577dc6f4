// The command's options for the settings in the table of journal/settings.h.
#pragma once

#include "cli/arguments.h"
#include "journal/settings.h"

namespace stretto {

// For a setting that Settings does not hold as a plain value. `apply` gets it by its type.
Option setting_option(std::string_view id, std::function<void(const Value&)> apply,
                      std::string value_name = "");
// Those for all other settings; for a resume, only for those that may change.
std::vector<Option> setting_options(Settings& settings, bool resumes);

// "30", or empty for a setting that has no default to show.
std::string default_text(const Setting& setting);

}  // namespace stretto
