#include "journal/writer.h"

#include <filesystem>

#include "core/error.h"
#include "os/file_parts.h"
#include "os/files.h"

namespace stretto {
namespace {

constexpr double kSyncIntervalSeconds = 0.5;

}  // namespace

JournalWriter::JournalWriter(const RunLocation& location, const JournalEnd& end)
    : location_(location),
      directory_(journal_directory(location.folder)),
      before_(end),
      path_(location.segment_path(end.segments + 1)) {}

void JournalWriter::append(const Entry& entry) {
  if (length_ == 0 && buffer_.empty()) append_segment_header(buffer_, before_.intact_length);
  append_entry(buffer_, entry);
}

void JournalWriter::create() {
  // The header vouches for the previous segment, so that must be on disk first.
  if (before_.segments > 0) sync_path(location_.segment_path(before_.segments));
  const std::scoped_lock lock(mutex_);
  if (path_exists(path_)) {
    fail(ErrorKind::in_use, "{} has appeared meanwhile, so another driver is writing this run.",
         path_);
  }
  replace_file(path_, buffer_);
  fd_ = open_to_append(path_);
  background_.submit([directory = directory_] {
    sync_path(directory);
    sync_path(directory + "/..");
  });
}

void JournalWriter::flush() {
  if (buffer_.empty()) return;
  if (fd_) {
    write_all(fd_.get(), buffer_, path_);
  } else {
    create();
  }
  length_ += buffer_.size();
  buffer_.clear();
  unsynced_ = true;
}

void JournalWriter::sync_if_due(double now) {
  if (now - last_sync_ < kSyncIntervalSeconds || background_.backlog() > 0 || !unsynced_) return;
  last_sync_ = now;
  after_sync([] {});
}

void JournalWriter::after_sync(std::function<void()> task) {
  background_.submit([this, needed = std::exchange(unsynced_, false), task = std::move(task)] {
    if (needed) sync_data(fd_.get(), path_);
    task();
  });
}

void JournalWriter::finish() {
  flush();
  after_sync([] {});
  background_.wait_until_idle();
  const std::scoped_lock lock(mutex_);
  if (fd_) close_written(std::move(fd_), path_);
}

void JournalWriter::end_segment_at(std::uint64_t bytes) {
  if (length_ < bytes) return;
  finish();
  before_ = {before_.segments + 1, std::exchange(length_, 0)};
  const std::scoped_lock lock(mutex_);
  path_ = location_.segment_path(before_.segments + 1);
}

void JournalWriter::require_in_place() const {
  const std::scoped_lock lock(mutex_);
  if (!fd_ || path_exists(path_)) return;
  // The descriptor follows the file wherever it goes.
  std::error_code unknown;
  const std::filesystem::path now =
      std::filesystem::read_symlink(descriptor_path(fd_.get()), unknown);
  const std::string folder = std::filesystem::path(directory_).parent_path();
  if (path_exists(now)) {
    fail(ErrorKind::storage,
         "{} was moved while the run was writing to it, so the run has stopped. All results so far "
         "are in {}, from where it can be restored.",
         folder, now.parent_path().parent_path().string());
  }
  fail(ErrorKind::storage,
       "The journal in {} was deleted, or moved to another disk, while the run was writing to it, "
       "so the run has stopped.",
       folder);
}

}  // namespace stretto
