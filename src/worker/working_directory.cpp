#include "worker/working_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <tuple>
#include <utility>

#include "core/text.h"
#include "journal/layout.h"
#include "os/files.h"

namespace stretto {

std::string working_folder_of(const Launch& launch) {
  return text("{}/{}", launch.trial_path, working_name(launch.rank.index));
}

void enter_folder(const std::string& folder) {
  make_directories(folder);
  if (chdir(folder.c_str()) != 0) fail_storage("enter", folder, errno);
}

void WorkingDirectory::enter(const Launch& launch) {
  const std::string last = std::exchange(current_, working_folder_of(launch));
  // Usually it is new. If not, the error that matters comes from entering it.
  mkdir(launch.trial_path.c_str(), 0777);
  // The move fails if the driver has cleared the folder away, or if this trial already has files.
  const bool moved =
      std::exchange(is_offered_, false) && std::rename(last.c_str(), current_.c_str()) == 0;
  if (!moved || chdir(current_.c_str()) != 0) enter_folder(current_);
}

void WorkingDirectory::offer_if_empty() {
  std::error_code unreadable;
  is_offered_ = !current_.empty() && std::filesystem::is_empty(current_, unreadable);
}

void WorkingDirectory::return_to_last() {
  if (current_.empty()) return;
  has_returned_ = mkdir(current_.c_str(), 0777) == 0;
  std::ignore = chdir(current_.c_str());
}

void WorkingDirectory::remove_if_empty() const {
  if (has_returned_) rmdir(current_.c_str());
}

}  // namespace stretto
