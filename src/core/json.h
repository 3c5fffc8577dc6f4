#pragma once

#include <string>

#include "core/value.h"

namespace stretto {

// Writes JSON as Python's json module does, which is what readers of Ray's files expect and
// what the C++ libraries cannot: NaN and Infinity bare, and floats in their shortest form.
void append_json(std::string& out, const Value& value);

// The same with sorted keys, indented by two spaces.
std::string pretty_json(const Value& value);
// Writes JSON that any reader takes: NaN and the infinities become null, and stray bytes U+FFFD.
std::string strict_json(const Value& value);
// None unless the whole text is JSON, in which NaN and Infinity may stand bare.
std::optional<Value> parse_json(std::string_view json);

}  // namespace stretto
