#include "os/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "core/error.h"

namespace stretto {
namespace {

namespace fs = std::filesystem;

std::string_view remedy(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return " Free some space there.";
    case EROFS:
    case EACCES:
    case EPERM:
    case ENOTDIR: return " Make the folder writable, or choose another storage_path.";
    default: return "";
  }
}

void copy_contents(const std::string& from, const std::string& to, mode_t mode) {
  const Fd source = open_file(from, O_RDONLY);
  const Fd target = open_file(to, O_WRONLY | O_CREAT | O_TRUNC);
  constexpr std::size_t kChunk = std::size_t{1} << 30U;
  ssize_t copied = 0;
  do {
    copied = sendfile(target.get(), source.get(), nullptr, kChunk);
    if (copied < 0 && errno != EINTR) fail_storage("write", to, errno);
  } while (copied != 0);
  fchmod(target.get(), (mode & 0777U) | S_IRUSR | S_IWUSR);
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

void write_all(int fd, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_storage("write", path, errno);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void append_file(const std::string& path, std::string_view bytes) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_APPEND).get(), bytes, path);
}

void write_file(const std::string& path, std::string_view bytes) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), bytes, path);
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

std::optional<std::string> read_file(const std::string& path) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  std::string contents;
  while (read_some(fd.get(), contents) == ReadResult::data) {
  }
  return contents;
}

std::optional<std::size_t> file_size(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return static_cast<std::size_t>(status.st_size);
}

bool path_exists(const std::string& path) { return file_size(path).has_value(); }

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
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
  if (mkdtemp(path.data()) == nullptr) fail_system(text("create {} (TMPDIR sets where)", path));
  return path;
}

std::string make_scratch_directory() {
  const char* temporary = std::getenv("TMPDIR");
  const bool usable = temporary != nullptr && temporary[0] == '/' && access(temporary, W_OK) == 0;
  return make_private_directory(text("{}/stretto-", usable ? temporary : "/tmp"));
}

void copy_tree(const std::string& from, const std::string& to) {
  struct stat status{};
  if (stat(from.c_str(), &status) != 0 || access(from.c_str(), R_OK) != 0) {
    fail(ErrorKind::invalid, "Could not read {}: {}.", from,
         std::generic_category().message(errno));
  }
  if (S_ISREG(status.st_mode)) copy_contents(from, to, status.st_mode);
  if (!S_ISDIR(status.st_mode)) return;
  // Listed first, because the copy may lie inside the original.
  const std::vector<std::string> names = list_directory(from);
  make_directories(to);
  for (const std::string& name : names)
    copy_tree(text("{}/{}", from, name), text("{}/{}", to, name));
}

void merge_tree(const std::string& from, const std::string& to) {
  for (const std::string& name : list_directory(from)) {
    const std::string source = text("{}/{}", from, name);
    const std::string target = text("{}/{}", to, name);
    if (!path_exists(target)) {
      rename_path(source, target);
    } else if (path_exists(target + "/.")) {
      merge_tree(source, target);
    }
  }
  sync_path(to);
}

void rename_path(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) fail_storage("write", to, errno);
}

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
    const std::string entry = text("{}/{}", path, name);
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(entry, ignored);
    if (fs::is_directory(status)) sync_tree(entry);
    if (fs::is_regular_file(status)) sync_path(entry);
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
