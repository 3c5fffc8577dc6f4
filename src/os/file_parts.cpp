#include "os/file_parts.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/files.h"

namespace stretto {

std::uint64_t open_file_size(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::string read_at(int fd, std::uint64_t offset, std::size_t most, const std::string& path) {
  std::string bytes(most, '\0');
  const ssize_t count = pread(fd, bytes.data(), most, static_cast<off_t>(offset));
  if (count < 0) fail_storage("read", path, errno);
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

void write_at(int fd, std::uint64_t offset, std::string_view bytes, const std::string& path) {
  if (lseek(fd, static_cast<off_t>(offset), SEEK_SET) < 0) fail_storage("write", path, errno);
  write_all(fd, bytes, path);
}

std::optional<std::uint64_t> next_data(int fd, std::uint64_t start) {
  const off_t data = lseek(fd, static_cast<off_t>(start), SEEK_DATA);
  return data < 0 ? std::nullopt : std::optional(static_cast<std::uint64_t>(data));
}

void start_writeback(int fd, std::uint64_t offset, std::size_t size) {
  sync_file_range(fd, static_cast<off_t>(offset), static_cast<off_t>(size), SYNC_FILE_RANGE_WRITE);
}

void sync_data(int fd, const std::string& path) {
  if (fdatasync(fd) != 0) fail_storage("write", path, errno);
}

}  // namespace stretto
