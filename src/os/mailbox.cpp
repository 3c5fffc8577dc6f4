#include "os/mailbox.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace stretto {

struct Mailbox::Slot {
  enum class State : std::uint8_t { closed, open, full };

  std::atomic<State> state;
  std::uint16_t size;
  std::array<char, 4092> bytes;
};

Mailbox::Mailbox(int file, Side side) : own_(static_cast<std::size_t>(side)) {
  void* start = ftruncate(file, 2 * sizeof(Slot)) == 0
                    ? mmap(nullptr, 2 * sizeof(Slot), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                    : MAP_FAILED;
  if (start == MAP_FAILED) fail_system("map shared memory");
  slots_ = static_cast<Slot*>(start);
}

Mailbox::~Mailbox() { munmap(slots_, 2 * sizeof(Slot)); }

bool Mailbox::send(std::string_view message) {
  Slot& slot = slots_[1 - own_];
  Slot::State expected = Slot::State::open;
  if (message.size() > slot.bytes.size() || slot.state != expected) return false;
  slot.size = static_cast<std::uint16_t>(message.copy(slot.bytes.data(), message.size()));
  return slot.state.compare_exchange_strong(expected, Slot::State::full);
}

void Mailbox::open() { slots_[own_].state = Slot::State::open; }

bool Mailbox::is_full() const { return slots_[own_].state == Slot::State::full; }

std::optional<std::string_view> Mailbox::close() {
  Slot& slot = slots_[own_];
  if (slot.state.exchange(Slot::State::closed) != Slot::State::full) return std::nullopt;
  return std::string_view(slot.bytes.data(), std::min<std::size_t>(slot.size, slot.bytes.size()));
}

}  // namespace stretto
