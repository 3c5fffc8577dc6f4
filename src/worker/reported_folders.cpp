#include "worker/reported_folders.h"

#include <filesystem>
#include <utility>

#include "core/text.h"
#include "os/files.h"

namespace stretto {
namespace {

namespace fs = std::filesystem;

// Empty if it cannot be read.
std::string listing_of(const std::string& folder) {
  std::string listing = folder;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      append(listing, "\n{} {} {}", entry.path().string(),
             entry.is_regular_file() ? entry.file_size() : 0,
             entry.last_write_time().time_since_epoch().count());
    }
  } catch (const fs::filesystem_error&) {
    return "";
  }
  return listing;
}

}  // namespace

void ReportedFolders::add(const std::string& folder, const std::string& working_folder) {
  std::error_code absent;
  const std::string path = fs::canonical(folder, absent);
  const std::string root = fs::canonical(working_folder, absent);
  if (!root.empty() && path.starts_with(root + '/')) listings_[path] = listing_of(path);
}

void ReportedFolders::remove_unchanged() {
  for (const auto& [folder, listing] : std::exchange(listings_, {})) {
    if (!listing.empty() && listing == listing_of(folder)) remove_tree(folder);
  }
}

}  // namespace stretto
