#include "worker/working_directory.h"

#include <cerrno>
#include <filesystem>

#include "core/error.h"
#include "journal/layout.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

namespace fs = std::filesystem;

// Beside a longer trial, a new folder costs nothing that could be noticed.
constexpr double kShortSeconds = 0.005;

// It lies in the run, so that it can be renamed into a trial's folder.
std::string own_folder_of(const std::string& working_folder, Pid worker) {
  const std::string run = fs::path(working_folder).parent_path().parent_path();
  return format("{}/working-{}-{}", journal_directory(run), host_name(), worker);
}

// If that fails, the files stay where they are.
void hand_over(const std::string& own, const std::string& working_folder) {
  if (remove_if_empty(own)) return;
  std::error_code failed;
  fs::create_directories(working_folder, failed);
  fs::rename(own, working_folder, failed);
}

}  // namespace

std::string working_folder_of(const Launch& launch) {
  return format("{}/{}", launch.trial_path,
                working_name(launch.rank.added ? 0 : launch.rank.index - launch.rank.local_index));
}

void enter_folder(const std::string& folder) {
  make_directories(folder);
  if (!change_directory(folder)) fail_storage("enter", folder, errno);
}

void rescue_working_files(const std::string& working_folder, Pid worker) {
  hand_over(own_folder_of(working_folder, worker), working_folder);
}

void WorkingDirectory::enter(const Launch& launch) {
  trials_ = working_folder_of(launch);
  // A later attempt may have files to find.
  if (expects_nothing_ && launch.attempt.number == 1) return enter_own();
  if (is_in_own_) hand_over(own_, trials_);
  is_in_own_ = false;
  enter_folder(trials_);
}

void WorkingDirectory::enter_own() {
  if (own_.empty()) own_ = own_folder_of(trials_, own_pid());
  if (!change_directory(own_)) enter_folder(own_);
  is_in_own_ = true;
}

void WorkingDirectory::on_trial_end(double seconds, bool is_reused) {
  std::error_code unreadable;
  expects_nothing_ =
      is_reused && !trials_.empty() && seconds < kShortSeconds && fs::is_empty(path(), unreadable);
  if (!is_in_own_ || expects_nothing_) return;
  make_directories(trials_);
  rename_path(own_, trials_);
  is_in_own_ = false;
}

void WorkingDirectory::on_dismissal() {
  try {
    if (!trials_.empty() && !path_exists(trials_)) enter_own();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A handler that writes meets the same error, and most write nothing.
  }
}

void WorkingDirectory::on_exit() const {
  if (is_in_own_) hand_over(own_, trials_);
}

}  // namespace stretto
