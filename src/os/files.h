// File operations. A failure throws an Error of kind `storage` that names the file and the fix.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/fd.h"

namespace stretto {

[[noreturn]] void fail_storage(std::string_view action, const std::string& path, int code);

Fd open_to_read(const std::string& path);
// It creates the file if need be, and keeps what it holds.
Fd open_to_write(const std::string& path);
// It creates the file, or empties it.
Fd open_to_replace(const std::string& path);
// The file must exist.
Fd open_to_append(const std::string& path);
// It takes the system's flags, so only src/os can call it.
Fd open_file(const std::string& path, int flags);
// The owner can always read and write. Some mounts have no modes, which is no failure.
void set_mode(int fd, std::uint32_t mode);
void write_all(int fd, std::string_view bytes, const std::string& path);
// Network file systems report a failed write only here.
void close_written(Fd fd, const std::string& path);
void append_file(const std::string& path, std::string_view bytes);
void write_file(const std::string& path, std::string_view bytes);
// A reader sees the old contents or the new, never a part.
void replace_file(const std::string& path, std::string_view bytes);
// Returns nothing if there is no such file.
std::optional<std::string> read_file(const std::string& path);
// The end of line is left out. A file that does not exist gives an empty string.
std::string read_first_line(const std::string& path);
std::optional<std::size_t> file_size(const std::string& path);
bool path_exists(const std::string& path);
bool folder_exists(const std::string& path);
bool may_read(const std::string& path);
bool may_write(const std::string& path);
bool is_on_fuse(const std::string& path);

struct FileStatus {
  bool is_directory = false;
  bool is_regular = false;
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
};
enum class Links : std::uint8_t { follow, keep };
// None if there is no such file, or a link leads nowhere.
std::optional<FileStatus> file_status(const std::string& path, Links links);
// Whether one name fits a shell's pattern, such as "*.p[ty]".
bool fits_pattern(const std::string& name, const std::string& pattern);

bool is_same_file(const std::string& left, const std::string& right);
// Sorted; empty if there is no such folder.
std::vector<std::string> list_directory(const std::string& path);
// Of all the files in a folder and below it. Links are not followed.
std::uint64_t tree_size(const std::string& path);

// Use it for /proc and /sys, where a failure means that a process has gone or is another user's.
std::string try_read_file(const std::string& path);
std::vector<std::string> try_list_directory(const std::string& path);

// Makes NFS forget the names that it has cached for a folder, which another machine has changed.
void refresh_directory(const std::string& path);
void make_directories(const std::string& path);
// Stretto's folder in the user's cache. It need not exist.
std::string cache_directory();
// Creates a folder, named `prefix` and a random ending, that only this user can enter.
std::string make_private_directory(const std::string& prefix);
// The same in TMPDIR.
std::string make_scratch_directory();
// Follows links, so that the copy outlives what they point to.
void copy_tree(const std::string& from, const std::string& to);
// Moves into `to` whatever it lacks of `from`, and syncs the folders that change. What both have
// alike is removed, so `from` is left with what differs. Returns whether anything does.
bool merge_tree(const std::string& from, const std::string& to);
void rename_path(const std::string& from, const std::string& to);
// If a link of that name is there already, it stays.
void make_link(const std::string& path, const std::string& target);
// These two return false, with errno set, if they fail.
bool truncate_file(const std::string& path, std::uint64_t size);
bool change_directory(const std::string& path);
// Returns whether the folder is gone now. It does not throw.
bool remove_if_empty(const std::string& path);
// It does not throw.
void remove_file(const std::string& path);
// For what is of no more use, and does no harm if it stays. It does not throw.
void remove_tree(const std::string& path);
// Throws if anything is left.
void remove_wholly(const std::string& path);

// Makes a file's contents, or a folder's list of names, survive a power cut.
void sync_path(const std::string& path);
void sync_tree(const std::string& path);

// A whole file, as it was when opened.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace stretto
