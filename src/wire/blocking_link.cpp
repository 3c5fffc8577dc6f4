#include "wire/blocking_link.h"

#include "wire/framing.h"

namespace stretto {

bool BlockingLink::send(const Message& message) {
  outgoing_.clear();
  append_message(outgoing_, message);
  for (std::string_view rest = outgoing_; !rest.empty();) {
    const auto sent = send_some(socket_.get(), rest);
    if (!sent) return false;
    rest.remove_prefix(*sent);
  }
  return true;
}

std::optional<Message> BlockingLink::receive() {
  while (true) {
    std::string_view rest = incoming_;
    if (auto message = take_message(rest)) {
      incoming_.erase(0, incoming_.size() - rest.size());
      return message;
    }
    if (read_some(socket_.get(), incoming_) == ReadResult::closed) return std::nullopt;
  }
}

}  // namespace stretto
