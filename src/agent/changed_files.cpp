#include "agent/changed_files.h"

#include <filesystem>
#include <utility>

#include "journal/layout.h"
#include "os/files.h"

namespace stretto {
namespace {

// A log would otherwise travel whole with each checkpoint.
bool has_grown_little(std::uint64_t before, std::uint64_t now) {
  constexpr std::uint64_t kSmallBytes = 256U << 10U;
  return before > kSmallBytes && now > before && now < before + (before / 4);
}

}  // namespace

ChangedFiles::Changes ChangedFiles::take(const std::string& trial_path) {
  namespace fs = std::filesystem;
  Changes changes;
  std::map<std::string, Sent> unseen = std::exchange(sent_, {});
  // The trial may be deleting what this walks through. What is missed goes with a later checkpoint.
  std::error_code failed;
  for (fs::recursive_directory_iterator entry(trial_path, failed), end; entry != end;
       entry.increment(failed)) {
    const std::string path = entry->path();
    const std::string name = path.substr(trial_path.size() + 1);
    if (is_staging_name(name) || is_checkpoint_name(name) || left_out_.contains(path) ||
        path == journal_directory(trial_path)) {
      entry.disable_recursion_pending();
      continue;
    }
    const auto status = file_status(path, Links::keep);
    if (!status || !status->is_regular) continue;
    const auto before = unseen.extract(name);
    if (before && (has_grown_little(before.mapped().size, status->size) ||
                   (before.mapped().modified_ns == status->modified_ns &&
                    before.mapped().size == status->size))) {
      sent_[name] = before.mapped();
    } else {
      sent_[name] = {status->size, status->modified_ns};
      changes.written.push_back(name);
    }
  }
  for (const auto& [name, sent] : unseen) {
    if (path_exists(fs::path(trial_path) / name)) {
      sent_[name] = sent;
    } else {
      changes.removed.push_back(name);
    }
  }
  return changes;
}

}  // namespace stretto
