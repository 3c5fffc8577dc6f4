// Domains, searchers and schedulers written as text: name(a, key=b).
#pragma once

#include <string>
#include <string_view>

#include "core/registry.h"
#include "space/domain_text.h"

namespace stretto {

// A number, true, false or null if it reads as one; else the text, without any quotes around it.
// A number with leading zeros stays text, so that it reaches the program as it was written.
Value parse_scalar(std::string_view written);

// The same, or JSON, or a list whose words need no quotes.
Value parse_value(std::string_view written);

// "loguniform(1e-4, 1e-1)", "choice(a, b)", or a constant.
Space parse_domain(std::string_view written);
Spec parse_searcher(std::string_view written);
Spec parse_scheduler(std::string_view written);
std::string describe(const Spec& spec);

}  // namespace stretto
