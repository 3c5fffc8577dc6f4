#pragma once

#include <optional>
#include <string_view>

#include "os/fd.h"

namespace stretto {

// Passes short messages between two processes through shared memory, with no call to the system.
// It works only while the receiver is awake and has opened its side. A sender that finds it closed
// uses their socket.
class Mailbox {
 public:
  enum class Side : std::uint8_t { first, second };

  // `file` is from create_shared_memory(), and each process takes one side.
  Mailbox(int file, Side side);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  // Returns false if the other side is closed, or the message is too long.
  bool send(std::string_view message);

  void open();
  bool is_full() const;
  // Returns what has come. That stays valid until this side is opened again.
  std::optional<std::string_view> close();

 private:
  struct Slot;

  Slot* slots_;
  std::size_t own_;
};

}  // namespace stretto
