#pragma once

#include <optional>
#include <string>

#include "os/fd.h"
#include "wire/messages.h"

namespace stretto {

// Messages over a blocking socket, for a process that has no event loop. One thread may send while
// another receives.
class BlockingLink {
 public:
  explicit BlockingLink(Fd socket) : socket_(std::move(socket)) {}

  // These return false, and nothing, once the peer is gone.
  bool send(const Message& message);
  std::optional<Message> receive();

  // Bytes have come that receive() has not returned yet.
  bool has_more() const { return !incoming_.empty(); }
  int fd() const { return socket_.get(); }

 private:
  Fd socket_;
  std::string incoming_;
  std::string outgoing_;
};

}  // namespace stretto
