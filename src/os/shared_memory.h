// One file in memory that holds a driver's large objects. It has no name, so it cannot be left
// behind, and /dev/shm's small size in containers does not apply to it.
#pragma once

#include <cstdint>
#include <span>

#include "os/fd.h"

namespace stretto {

Fd create_shared_memory();
// Gives the pages back to the system.
void release_range(int fd, std::uint64_t offset, std::uint64_t size);

// Whether a process holds a lock on the file, which it has opened anew. A mapping keeps the lock of
// the descriptor that it was made from.
bool is_locked(int fd);

// A copy-on-write view of a file. A read-only one would crash in-place tensor operations.
class PrivateMapping {
 public:
  // `offset` is a multiple of the page size.
  PrivateMapping(int fd, std::uint64_t offset, std::size_t size);
  PrivateMapping(const PrivateMapping&) = delete;
  PrivateMapping& operator=(const PrivateMapping&) = delete;
  ~PrivateMapping();

  std::span<std::uint8_t> bytes() const { return {static_cast<std::uint8_t*>(start_), size_}; }

 private:
  void* start_;
  std::size_t size_;
};

}  // namespace stretto
