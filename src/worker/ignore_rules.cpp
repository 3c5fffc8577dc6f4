#include "worker/ignore_rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

using Names = std::span<const std::string>;

// Whether the pattern fits the first of the names, with at least `spare` of them left over.
bool fits_start(Names pattern, Names names, std::size_t spare) {
  if (pattern.empty()) return names.size() >= spare;
  if (names.empty()) return false;
  if (pattern.front() == "**") {
    return (pattern.size() > 1 && fits_start(pattern.subspan(1), names, spare)) ||
           fits_start(pattern.size() > 1 ? pattern : Names(), names.subspan(1), spare);
  }
  return ::fnmatch(pattern.front().c_str(), names.front().c_str(), 0) == 0 &&
         fits_start(pattern.subspan(1), names.subspan(1), spare);
}

}  // namespace

IgnoreRules::IgnoreRules(std::filesystem::path folder, const std::vector<std::string>& lines)
    : folder_(std::move(folder)) {
  for (std::string line : lines) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    const std::size_t end = line.find_last_not_of(" \t\r") + 1;
    line.erase(end > 0 && end < line.size() && line[end - 1] == '\\' ? end + 1 : end);
    line.erase(0, line.find_first_not_of(" \t"));
    if (line.empty() || line.starts_with('#')) continue;
    Rule rule{.keeps = line.starts_with('!'), .only_folders = line.ends_with('/')};
    if (rule.keeps) line.erase(0, 1);
    if (rule.only_folders) line.pop_back();
    if (line.empty()) continue;
    if (line.find('/') == std::string::npos) rule.parts.emplace_back("**");
    for (std::string& part : split(line, '/')) {
      if (!part.empty()) rule.parts.push_back(std::move(part));
    }
    rules_.push_back(std::move(rule));
  }
}

std::vector<IgnoreRules> IgnoreRules::kept_in(const std::filesystem::path& folder) {
  std::vector<IgnoreRules> found;
  const auto read = [&](const char* name) {
    // A file that is there but cannot be read is an error, since it may name a secret.
    if (std::error_code error; std::filesystem::is_regular_file(folder / name, error))
      found.emplace_back(folder, split(MappedFile(folder / name).bytes(), '\n'));
  };
  if (variable("RAY_RUNTIME_ENV_IGNORE_GITIGNORE") != "1") read(".gitignore");
  read(".rayignore");
  return found;
}

bool IgnoreRules::ignores(const std::filesystem::path& path, bool is_folder) const {
  if (rules_.empty()) return false;
  const std::vector<std::string> names = split(path.lexically_relative(folder_).native(), '/');
  bool may_keep_contents = false;
  for (const Rule& rule : std::views::reverse(rules_)) {
    // Under Ray, though not under git, "!data/keep" takes a file back from "data/".
    const bool counts_as_folder = is_folder && !may_keep_contents;
    if (fits_start(rule.parts, names, rule.only_folders && !counts_as_folder ? 1 : 0))
      return !rule.keeps;
    may_keep_contents = may_keep_contents || rule.keeps;
  }
  return false;
}

bool any_ignores(const std::vector<IgnoreRules>& rules, const std::filesystem::path& path,
                 bool is_folder) {
  return std::ranges::any_of(rules,
                             [&](const IgnoreRules& it) { return it.ignores(path, is_folder); });
}

}  // namespace stretto
