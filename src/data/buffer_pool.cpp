#include "data/buffer_pool.h"

#include <algorithm>
#include <bit>

namespace stretto {
namespace {

constexpr std::size_t kAlignment = 64;

Buffer from_heap(std::size_t bytes) {
  return {static_cast<std::byte*>(::operator new(bytes, std::align_val_t{kAlignment})),
          [](std::byte* start) { ::operator delete(start, std::align_val_t{kAlignment}); }};
}

// Few enough sizes for buffers of strings to be reused, at a waste of an eighth.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / 8, kAlignment);
  return std::max((bytes + step - 1) / step * step, step);
}

}  // namespace

BufferPool::BufferPool(std::size_t most_idle_bytes, Allocate allocate)
    : allocate_(allocate ? std::move(allocate) : from_heap) {
  idle_->room = most_idle_bytes;
}

Buffer BufferPool::take(std::size_t bytes) {
  const std::size_t size = size_class(bytes);
  Buffer memory;
  {
    const std::scoped_lock lock(idle_->mutex);
    if (auto idle = idle_->buffers.extract(size)) {
      memory = std::move(idle.mapped());
      idle_->room += size;
    }
  }
  if (!memory) memory = allocate_(size);
  return {memory.get(), [memory, size, pool = std::weak_ptr(idle_)](std::byte*) {
            const auto idle = pool.lock();
            if (!idle) return;
            const std::scoped_lock lock(idle->mutex);
            if (idle->room < size) return;
            idle->room -= size;
            idle->buffers.emplace(size, memory);
          }};
}

}  // namespace stretto
