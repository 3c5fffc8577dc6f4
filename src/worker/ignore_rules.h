// Patterns in the form of a .gitignore file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace stretto {

class IgnoreRules {
 public:
  // The patterns are for the paths below `folder`.
  IgnoreRules(std::filesystem::path folder, const std::vector<std::string>& lines);

  // Those of the folder's own .gitignore and .rayignore. Neither can take back what the other says.
  static std::vector<IgnoreRules> kept_in(const std::filesystem::path& folder);

  bool ignores(const std::filesystem::path& path, bool is_folder) const;

 private:
  struct Rule {
    std::vector<std::string> parts;
    bool keeps = false;
    bool only_folders = false;
  };

  std::filesystem::path folder_;
  std::vector<Rule> rules_;
};

bool any_ignores(const std::vector<IgnoreRules>& rules, const std::filesystem::path& path,
                 bool is_folder);

}  // namespace stretto
