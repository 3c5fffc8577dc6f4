#include "os/open_files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "os/files.h"

namespace stretto {
namespace {

// Returns nothing if the process's table of descriptors has grown beyond that size.
std::optional<std::vector<int>> descriptors_in_table_of(int size) {
  // Linux's select() refuses a closed descriptor only if the table reaches that far.
  fd_set beyond;
  FD_ZERO(&beyond);
  FD_SET(size, &beyond);
  timeval no_wait{};
  if (select(size + 1, nullptr, nullptr, &beyond, &no_wait) != 0) return std::nullopt;
  std::vector<pollfd> slots(static_cast<std::size_t>(size) + 1);
  for (int descriptor = 0; pollfd& slot : slots) slot.fd = descriptor++;
  if (poll(slots.data(), slots.size(), 0) < 0 || slots.back().revents != POLLNVAL)
    return std::nullopt;
  std::vector<int> open;
  for (const pollfd& slot : slots) {
    if (slot.revents != POLLNVAL) open.push_back(slot.fd);
  }
  return open;
}

std::vector<int> open_descriptors() {
  // Listing /proc takes a tenth of the time of an empty trial, and most tables stay small.
  for (const int size : {64, 256}) {
    if (auto few = descriptors_in_table_of(size)) return *std::move(few);
  }
  std::vector<int> open;
  for (const std::string& name : try_list_directory("/proc/self/fd"))
    open.push_back(std::stoi(name));
  return open;
}

}  // namespace

std::vector<int> files_being_written(const std::vector<int>& known) {
  std::vector<int> found;
  for (const int descriptor : open_descriptors()) {
    struct stat status{};
    if (std::ranges::find(known, descriptor) == known.end() && fstat(descriptor, &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_nlink > 0 &&
        (static_cast<unsigned>(fcntl(descriptor, F_GETFL)) & unsigned{O_ACCMODE}) != O_RDONLY)
      found.push_back(descriptor);
  }
  return found;
}

}  // namespace stretto
