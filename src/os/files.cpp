#include "os/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "core/error.h"
#include "os/process.h"

namespace stretto {
namespace {

namespace fs = std::filesystem;

std::string remedy(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return " Free some space there.";
    case EROFS:
    case EACCES:
    case EPERM:
    case ENOTDIR:
      return format(" Make the folder writable, or choose another {}.",
                    setting_name("storage_path"));
    default: return "";
  }
}

bool means_absent(int code) { return code == ENOENT || code == ENOTDIR || code == ESTALE; }

// Empty at the end of the file.
std::string_view read_chunk(int fd, std::span<char> buffer, const std::string& path) {
  while (true) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count >= 0) return {buffer.data(), static_cast<std::size_t>(count)};
    if (errno != EINTR) fail_storage("read", path, errno);
  }
}

// Plain reads and writes, since sendfile fails on some GPFS, ZFS and Lustre mounts.
void copy_contents(const std::string& from, const std::string& to, const struct stat& status) {
  constexpr off_t kLeastChunk = 4096;
  constexpr off_t kMostChunk = 64 * kLeastChunk;
  const Fd source = open_file(from, O_RDONLY);
  Fd target = open_file(to, O_WRONLY | O_CREAT | O_TRUNC);
  std::string buffer(static_cast<std::size_t>(std::clamp(status.st_size, kLeastChunk, kMostChunk)),
                     0);
  for (std::string_view chunk; !(chunk = read_chunk(source.get(), buffer, from)).empty();)
    write_all(target.get(), chunk, to);
  set_mode(target.get(), status.st_mode);
  if (fsync(target.get()) != 0 && errno != EINVAL) fail_storage("write", to, errno);
  close_written(std::move(target), to);
}

void write_with(int flags, const std::string& path, std::string_view bytes) {
  Fd file = open_file(path, flags);
  write_all(file.get(), bytes, path);
  close_written(std::move(file), path);
}

std::optional<std::string> read_until(const std::string& path, bool first_line_only) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd && means_absent(errno)) return std::nullopt;
  if (!fd) fail_storage("read", path, errno);
  std::array<char, 4096> buffer{};
  std::string contents;
  for (std::string_view chunk; !(chunk = read_chunk(fd.get(), buffer, path)).empty();) {
    const std::size_t end = first_line_only ? chunk.find('\n') : std::string_view::npos;
    contents += chunk.substr(0, end);
    if (end != std::string_view::npos) break;
  }
  return contents;
}

std::vector<std::string> names_in(const std::string& path, std::error_code& error) {
  std::vector<std::string> names;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

fs::file_type type_of(const std::string& path) {
  std::error_code error;
  const fs::file_type type = fs::symlink_status(path, error).type();
  if (error && !means_absent(error.value())) fail_storage("read", path, error.value());
  return type;
}

bool have_same_contents(const std::string& left, const std::string& right) {
  return type_of(left) == fs::file_type::regular && type_of(right) == fs::file_type::regular &&
         MappedFile(left).bytes() == MappedFile(right).bytes();
}

}  // namespace

void fail_storage(std::string_view action, const std::string& path, int code) {
  fail(ErrorKind::storage, "Could not {} {}: {}.{}", action, path,
       std::generic_category().message(code), remedy(code));
}

Fd open_file(const std::string& path, int flags) {
  // NOLINTBEGIN(bugprone-signed-bitwise): the system's flags are ints.
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!fd) fail_storage((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path, errno);
  // NOLINTEND(bugprone-signed-bitwise)
  return fd;
}

Fd open_to_read(const std::string& path) { return open_file(path, O_RDONLY); }
Fd open_to_write(const std::string& path) { return open_file(path, O_WRONLY | O_CREAT); }
Fd open_to_replace(const std::string& path) {
  return open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
}
Fd open_to_append(const std::string& path) { return open_file(path, O_WRONLY | O_APPEND); }

void set_mode(int fd, std::uint32_t mode) { fchmod(fd, (mode & 0777U) | S_IRUSR | S_IWUSR); }

void write_all(int fd, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_storage("write", path, errno);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void close_written(Fd fd, const std::string& path) {
  if (close(fd.release()) != 0 && errno != EINTR) fail_storage("write", path, errno);
}

void append_file(const std::string& path, std::string_view bytes) {
  write_with(O_WRONLY | O_CREAT | O_APPEND, path, bytes);
}

void write_file(const std::string& path, std::string_view bytes) {
  write_with(O_WRONLY | O_CREAT | O_TRUNC, path, bytes);
}

void replace_file(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".new";
  try {
    write_file(draft, bytes);
    rename_path(draft, path);
  } catch (const Error&) {
    remove_tree(draft);
    throw;
  }
}

std::optional<std::string> read_file(const std::string& path) { return read_until(path, false); }

std::string read_first_line(const std::string& path) { return read_until(path, true).value_or(""); }

std::string try_read_file(const std::string& path) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  while (fd && read_some(fd.get(), contents) == ReadResult::data) {
  }
  return contents;
}

std::optional<std::size_t> file_size(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) return static_cast<std::size_t>(status.st_size);
  // With these three, whatever is done with the path next says more than this could.
  if (means_absent(errno) || errno == EACCES || errno == ELOOP || errno == ENAMETOOLONG)
    return std::nullopt;
  fail_storage("read", path, errno);
}

bool path_exists(const std::string& path) { return file_size(path).has_value(); }

bool folder_exists(const std::string& path) { return path_exists(path + "/."); }

bool may_read(const std::string& path) { return access(path.c_str(), R_OK) == 0; }
bool may_write(const std::string& path) { return access(path.c_str(), W_OK) == 0; }

bool is_on_fuse(const std::string& path) {
  // Older kernels' headers do not name it.
  constexpr std::int64_t kFuseMagic = 0x65735546;
  struct statfs system{};
  return statfs(path.c_str(), &system) == 0 && system.f_type == kFuseMagic;
}

std::optional<FileStatus> file_status(const std::string& path, Links links) {
  struct stat status{};
  if ((links == Links::follow ? stat : lstat)(path.c_str(), &status) != 0) {
    if (means_absent(errno) || errno == ELOOP) return std::nullopt;
    fail_storage("read", path, errno);
  }
  return FileStatus{S_ISDIR(status.st_mode), S_ISREG(status.st_mode), status.st_mode & 0777U,
                    static_cast<std::uint64_t>(status.st_size),
                    (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec};
}

bool fits_pattern(const std::string& name, const std::string& pattern) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::vector<std::string> list_directory(const std::string& path) {
  std::error_code error;
  std::vector<std::string> names = names_in(path, error);
  if (error && !means_absent(error.value())) fail_storage("read", path, error.value());
  return names;
}

std::vector<std::string> try_list_directory(const std::string& path) {
  std::error_code ignored;
  return names_in(path, ignored);
}

std::uint64_t tree_size(const std::string& path) {
  std::uint64_t size = 0;
  for (const std::string& name : list_directory(path)) {
    const std::string entry = format("{}/{}", path, name);
    const fs::file_type type = type_of(entry);
    if (type == fs::file_type::directory) size += tree_size(entry);
    if (type == fs::file_type::regular) size += file_size(entry).value_or(0);
  }
  return size;
}

bool is_same_file(const std::string& left, const std::string& right) {
  std::error_code either_is_missing;
  return fs::equivalent(left, right, either_is_missing);
}

void refresh_directory(const std::string& path) {
  Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).close();
}

void make_directories(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0) return;
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_storage("create", path, error.value());
}

std::string make_private_directory(const std::string& prefix) {
  std::string path = prefix + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) fail_system(format("create {} (TMPDIR sets where)", path));
  return path;
}

std::string cache_directory() {
  const std::string caches =
      get_env("XDG_CACHE_HOME").value_or(get_env("HOME").value_or(".") + "/.cache");
  const std::string chosen = get_env("STRETTO_CACHE").value_or(caches + "/stretto");
  return (std::filesystem::absolute(chosen) / "").lexically_normal().parent_path();
}

std::string make_scratch_directory() {
  const char* temporary = std::getenv("TMPDIR");
  const bool usable = temporary != nullptr && temporary[0] == '/' && access(temporary, W_OK) == 0;
  return make_private_directory(format("{}/stretto-", usable ? temporary : "/tmp"));
}

void copy_tree(const std::string& from, const std::string& to) {
  struct stat status{};
  if (stat(from.c_str(), &status) != 0 || access(from.c_str(), R_OK) != 0) {
    fail(ErrorKind::invalid, "Could not read {}: {}.", from,
         std::generic_category().message(errno));
  }
  if (S_ISREG(status.st_mode)) copy_contents(from, to, status);
  if (!S_ISDIR(status.st_mode)) return;
  // Listed first, because the copy may lie inside the original.
  const std::vector<std::string> names = list_directory(from);
  make_directories(to);
  for (const std::string& name : names)
    copy_tree(format("{}/{}", from, name), format("{}/{}", to, name));
}

bool merge_tree(const std::string& from, const std::string& to) {
  bool differs = false;
  for (const std::string& name : list_directory(from)) {
    const std::string source = format("{}/{}", from, name);
    const std::string target = format("{}/{}", to, name);
    const fs::file_type type = type_of(target);
    if (type == fs::file_type::not_found) {
      rename_path(source, target);
    } else if (type == fs::file_type::directory && type_of(source) == type
                   ? merge_tree(source, target)
                   : !have_same_contents(source, target)) {
      differs = true;
    } else {
      remove_tree(source);
    }
  }
  sync_path(to);
  return differs;
}

void rename_path(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) fail_storage("write", to, errno);
}

void make_link(const std::string& path, const std::string& target) {
  if (symlink(target.c_str(), path.c_str()) != 0 && errno != EEXIST)
    fail_storage("write", path, errno);
}

bool truncate_file(const std::string& path, std::uint64_t size) {
  return truncate(path.c_str(), static_cast<off_t>(size)) == 0;
}

bool change_directory(const std::string& path) { return chdir(path.c_str()) == 0; }
bool remove_if_empty(const std::string& path) {
  return rmdir(path.c_str()) == 0 || errno == ENOENT;
}
void remove_file(const std::string& path) { unlink(path.c_str()); }

void remove_tree(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void remove_wholly(const std::string& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) fail_storage("remove", path, error.value());
}

void sync_path(const std::string& path) {
  // Some network file systems cannot sync a folder, and say EINVAL.
  if (fsync(open_file(path, O_RDONLY).get()) != 0 && errno != EINVAL) {
    fail_storage("write", path, errno);
  }
}

void sync_tree(const std::string& path) {
  for (const std::string& name : list_directory(path)) {
    const std::string entry = format("{}/{}", path, name);
    const fs::file_type type = type_of(entry);
    if (type == fs::file_type::directory) sync_tree(entry);
    if (type == fs::file_type::regular) sync_path(entry);
  }
  sync_path(path);
}

MappedFile::MappedFile(const std::string& path) {
  const Fd fd = open_file(path, O_RDONLY);
  struct stat status{};
  if (fstat(fd.get(), &status) != 0) fail_storage("read", path, errno);
  if (status.st_size == 0) return;
  size_ = static_cast<std::size_t>(status.st_size);
  start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (start_ == MAP_FAILED) fail_storage("read", path, errno);
}

MappedFile::~MappedFile() {
  if (start_ != nullptr) munmap(start_, size_);
}

}  // namespace stretto
