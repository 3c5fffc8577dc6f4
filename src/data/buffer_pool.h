#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "data/arrow.h"

namespace stretto {

// Hands out buffers and takes them back for reuse: fresh pages would cost more than filling them,
// and pinned ones far more. Buffers may outlive the pool, and be dropped on any thread.
class BufferPool {
 public:
  using Allocate = std::function<Buffer(std::size_t bytes)>;

  // Without `allocate`, memory comes from the heap.
  explicit BufferPool(std::size_t most_idle_bytes, Allocate allocate = {});

  Buffer take(std::size_t bytes);

 private:
  struct Idle {
    std::size_t room = 0;
    std::mutex mutex;
    std::multimap<std::size_t, Buffer> buffers;
  };

  Allocate allocate_;
  std::shared_ptr<Idle> idle_ = std::make_shared<Idle>();
};

}  // namespace stretto
