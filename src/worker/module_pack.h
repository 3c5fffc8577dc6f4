// The user's own modules, packed for nodes that do not have them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace stretto {

struct ModuleSources {
  // The folders of the import path that hold no installed packages.
  std::vector<std::string> roots;
  // All is taken of these folders, and elsewhere only Python files.
  std::vector<std::string> whole;
  // Patterns as in a .gitignore. They are left out of those folders, like what they ignore.
  std::vector<std::string> excludes;
  // A folder without an __init__.py is a package only if it has been imported.
  std::set<std::string> imported;
};

std::string pack_modules(const ModuleSources& sources);
// Writes out each root that this node lacks or has otherwise, and returns where it went.
std::map<std::string, std::string> unpack_modules(std::string_view pack,
                                                  const std::string& scratch);

}  // namespace stretto
