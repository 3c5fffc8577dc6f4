// Lists of environment variables, in which each entry is NAME=value.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stretto {

std::string_view variable_name(std::string_view entry);
// It is empty if the entry has no equals sign.
std::string_view variable_value(std::string_view entry);

// Returns the value of the first entry of that name.
std::optional<std::string> find_variable(const std::vector<std::string>& entries,
                                         std::string_view name);
// The entry replaces all of its name.
void set_variable(std::vector<std::string>& entries, std::string entry);
void unset_variable(std::vector<std::string>& entries, std::string_view name);

}  // namespace stretto
