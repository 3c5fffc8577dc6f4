// The text of the user's modules, read once so that an edit cannot reach a live run.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace stretto {

// Both map a path to the file's contents.
struct SourceCopy {
  // What is imported, and what the import statements in that lead to.
  std::map<std::string, std::string> used;
  // A bounded part of the other modules, for imports of a name that is worked out in a trial.
  std::map<std::string, std::string> spare;
};

// `roots` are the folders of the import path that hold no installed packages. `imported` are the
// files and package folders known to be in use, and `names` more top-level modules that may be.
// Other folders are not entered, so a script may lie in a home folder of any size.
SourceCopy copy_sources(const std::vector<std::string>& roots,
                        const std::vector<std::string>& imported,
                        const std::set<std::string>& names);

// The hash is written in hexadecimal.
std::string sha256_of(std::string_view contents);

// What is checked out in the repository that holds the folder. None without git, or outside one.
std::optional<std::string> git_commit(const std::string& folder);

}  // namespace stretto
