#include "results/working_folder.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/error.h"
#include "journal/layout.h"
#include "os/files.h"

namespace stretto {
namespace {

bool is_ours(const std::string& trial_path, const std::string& name, const FileOptions& options) {
  constexpr std::array<std::string_view, 7> kNames = {"result.json", "progress.csv", "params.json",
                                                      "params.pkl",  "error.txt",    "error.pkl",
                                                      ".stretto"};
  std::error_code absent;
  return std::ranges::count(kNames, name) + std::ranges::count(options.output_names, name) > 0 ||
         is_working_name(name) || is_checkpoint_name(name) || is_staging_name(name) ||
         // That is a checkpoint's other name, or the folder of a trainer's later run.
         std::filesystem::is_symlink(format("{}/{}", trial_path, name), absent) ||
         (name.starts_with("run_") &&
          name.find_first_not_of("0123456789", 4) == std::string::npos &&
          path_exists(journal_directory(trial_path)));
}

std::string unused_folder(const std::string& trial_path) {
  for (int number = 1;; ++number) {
    if (std::string path = format("{}/earlier_{}", trial_path, number); !path_exists(path)) {
      make_directories(path);
      return path;
    }
  }
}

void gather_ranks(const std::string& trial_path, const std::string& first) {
  std::map<std::uint32_t, std::string> others;
  for (const std::string& name : list_directory(trial_path)) {
    if (!is_working_name(name) || name == working_name()) continue;
    const std::string path = format("{}/{}", trial_path, name);
    const auto rank = std::stoul(name.substr(name.find_first_of("0123456789")));
    if (!remove_if_empty(path)) others[static_cast<std::uint32_t>(rank)] = path;
  }
  if (others.empty()) return;
  make_directories(first);
  merge_ranks(first, others);
}

}  // namespace

std::uint64_t keep_working_files(const std::string& trial_path, bool is_gang,
                                 const FileOptions& options) {
  const std::string working = format("{}/{}", trial_path, working_name());
  if (is_gang) gather_ranks(trial_path, working);
  if (remove_if_empty(working)) return 0;
  const std::uint64_t size = working_files_size(trial_path);
  std::string earlier;
  for (const std::string& name : list_directory(working)) {
    // NFS has these for deleted files that are still open, and does not let them move.
    if (name.starts_with(".nfs")) continue;
    const std::string kept_as = is_ours(trial_path, name, options) ? "working_" + name : name;
    const std::string target = format("{}/{}", trial_path, kept_as);
    if (path_exists(target)) {
      if (earlier.empty()) earlier = unused_folder(trial_path);
      rename_path(target, format("{}/{}", earlier, kept_as));
    }
    rename_path(format("{}/{}", working, name), target);
  }
  remove_if_empty(working);
  return size;
}

std::uint64_t working_files_size(const std::string& trial_path) {
  try {
    return tree_size(format("{}/{}", trial_path, working_name()));
  } catch (const Error&) {
    // The trial may have made a folder unreadable, and the size only serves a finding.
    return 0;
  }
}

}  // namespace stretto
