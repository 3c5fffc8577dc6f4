#include "control/working_copy.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "journal/layout.h"
#include "os/files.h"
#include "os/secret.h"

namespace stretto {
namespace {

// Enough to hold a segment's first record, which has its time.
constexpr std::uint64_t kSegmentStart = 256;

std::string ahead_file(const std::string& folder) { return journal_directory(folder) + "/ahead"; }

// A trainer's checkpoints lie in the run's own folder, and a trial's one below.
bool is_in_checkpoint(std::string_view name) {
  for (int depth = 0; depth < 2; ++depth) {
    const std::size_t slash = name.find('/');
    if (slash == std::string_view::npos) break;
    if (is_checkpoint_name(name.substr(0, slash))) return true;
    name.remove_prefix(slash + 1);
  }
  return false;
}

// Whether the working copy has each run's newest segment in the store, and at least as much of it.
bool is_in_step(const std::string& folder, const std::map<std::string, std::uint64_t>& stored,
                const ReadStart& read_start) {
  std::map<std::uint32_t, std::pair<std::uint32_t, std::string>> newest;
  for (const auto& [name, size] : stored) {
    if (const auto named = segment_named(name))
      newest[named->first] = std::max(newest[named->first], {named->second, name});
  }
  for (const auto& [run, segment] : newest) {
    const std::string& name = segment.second;
    const std::string path = format("{}/{}", folder, name);
    const std::uint64_t size = stored.at(name);
    if (file_size(path) < size ||
        !MappedFile(path).bytes().starts_with(read_start(name, std::min(size, kSegmentStart))))
      return false;
  }
  return !newest.empty() || is_ahead(folder);
}

}  // namespace

void set_ahead(const std::string& folder, bool ahead) {
  if (!ahead) return remove_wholly(ahead_file(folder));
  make_directories(journal_directory(folder));
  write_file(ahead_file(folder), "");
}

bool is_ahead(const std::string& folder) { return path_exists(ahead_file(folder)); }

std::vector<std::string> reconcile(const std::string& folder,
                                   const std::map<std::string, std::uint64_t>& stored,
                                   const ReadStart& read_start) {
  if (newest_run(folder) > 0 && !is_in_step(folder, stored, read_start)) {
    // What never got uploaded is kept all the same.
    if (is_ahead(folder)) {
      rename_path(folder, format("{}.superseded-{:.6}", folder, make_secret()));
    } else {
      remove_wholly(folder);
    }
  }
  std::vector<std::string> missing;
  for (const auto& [name, size] : stored) {
    const std::string path = format("{}/{}", folder, name);
    if (!is_in_checkpoint(name) && path != store_lease_file(folder) && !path_exists(path))
      missing.push_back(name);
  }
  return missing;
}

}  // namespace stretto
