#include "os/shared_memory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

namespace stretto {

Fd create_shared_memory() {
  Fd fd(memfd_create("stretto-objects", MFD_CLOEXEC));
  if (!fd) fail_system("create shared memory");
  return fd;
}

void release_range(int fd, std::uint64_t offset, std::uint64_t size) {
  fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

bool is_locked(int fd) { return flock(fd, LOCK_EX | LOCK_NB) != 0 || flock(fd, LOCK_UN) != 0; }

PrivateMapping::PrivateMapping(int fd, std::uint64_t offset, std::size_t size)
    : start_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd,
                  static_cast<off_t>(offset))),
      size_(size) {
  if (start_ == MAP_FAILED) fail_system("map a shared object");
}

PrivateMapping::~PrivateMapping() { munmap(start_, size_); }

}  // namespace stretto
