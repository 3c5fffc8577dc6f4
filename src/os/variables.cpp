#include "os/variables.h"

#include <algorithm>

namespace stretto {

std::string_view variable_name(std::string_view entry) { return entry.substr(0, entry.find('=')); }

std::string_view variable_value(std::string_view entry) {
  return entry.substr(std::min(variable_name(entry).size() + 1, entry.size()));
}

std::optional<std::string> find_variable(const std::vector<std::string>& entries,
                                         std::string_view name) {
  const auto found = std::ranges::find(entries, name, variable_name);
  if (found == entries.end()) return std::nullopt;
  return std::string(variable_value(*found));
}

void set_variable(std::vector<std::string>& entries, std::string entry) {
  unset_variable(entries, variable_name(entry));
  entries.push_back(std::move(entry));
}

void unset_variable(std::vector<std::string>& entries, std::string_view name) {
  std::erase_if(entries, [&](const std::string& entry) { return variable_name(entry) == name; });
}

}  // namespace stretto
