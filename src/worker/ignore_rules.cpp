#include "worker/ignore_rules.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

using Names = std::span<const std::string>;

bool fits(Names pattern, Names names) {
  if (pattern.empty() || names.empty()) return pattern.empty() && names.empty();
  if (pattern.front() == "**")
    return pattern.size() == 1 || fits(pattern.subspan(1), names) ||
           fits(pattern, names.subspan(1));
  return fits_pattern(names.front(), pattern.front()) && fits(pattern.subspan(1), names.subspan(1));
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
  if (get_env("RAY_RUNTIME_ENV_IGNORE_GITIGNORE") != "1") read(".gitignore");
  read(".rayignore");
  return found;
}

bool IgnoreRules::ignores(const std::filesystem::path& path, bool is_folder) const {
  if (rules_.empty()) return false;
  const std::vector<std::string> names = split(path.lexically_relative(folder_).native(), '/');
  // The last rule for the path decides, or else that for the nearest folder above it.
  for (std::size_t depth = names.size(); depth > 0; --depth) {
    bool may_keep_contents = false;
    for (const Rule& rule : std::views::reverse(rules_)) {
      if ((is_folder || depth < names.size() || !rule.only_folders) &&
          fits(rule.parts, Names(names).first(depth))) {
        // Under Ray, though not under git, "!data/keep" takes a file back from "data/".
        const bool is_entered =
            is_folder && depth == names.size() && rule.only_folders && may_keep_contents;
        return !rule.keeps && !is_entered;
      }
      may_keep_contents = may_keep_contents || rule.keeps;
    }
  }
  return false;
}

bool any_ignores(const std::vector<IgnoreRules>& rules, const std::filesystem::path& path,
                 bool is_folder) {
  return std::ranges::any_of(rules,
                             [&](const IgnoreRules& it) { return it.ignores(path, is_folder); });
}

}  // namespace stretto
