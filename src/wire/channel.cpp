#include "wire/channel.h"

#include "core/error.h"
#include "wire/framing.h"

namespace stretto {

Channel::Channel(EventLoop& loop, Fd socket, OnMessage on_message, FdReader::OnClose on_close,
                 std::optional<TlsSession> tls)
    : on_message_(std::move(on_message)),
      on_close_(std::move(on_close)),
      tls_(std::move(tls)),
      reader_(
          loop, std::move(socket), [this](std::string& bytes) { on_data(bytes); },
          [this] { close(); }) {
  make_non_blocking(reader_.fd());
}

void Channel::queue(const Message& message) {
  append_message(tls_ ? unencrypted_ : outgoing_, message);
}

void Channel::flush() {
  if (tls_) tls_->encrypt(unencrypted_, outgoing_);
  unencrypted_.clear();
  while (backlog() > 0 && !awaiting_room_) {
    const auto count = send_some(reader_.fd(), std::string_view(outgoing_).substr(sent_));
    // If the peer is gone, the reading side reports that once it has read what is left.
    sent_ += count.value_or(backlog());
    if (count != 0) continue;
    awaiting_room_ = true;
    reader_.watch().when_writable([this] {
      awaiting_room_ = false;
      flush();
    });
  }
  if (sent_ >= backlog()) outgoing_.erase(0, std::exchange(sent_, 0));
}

void Channel::on_data(std::string& bytes) {
  if (!tls_) return deliver(bytes);
  const bool is_intact = tls_->decrypt(bytes, decrypted_);
  bytes.clear();
  deliver(decrypted_);
  if (!is_intact) close();
}

void Channel::deliver(std::string& bytes) {
  std::string_view rest = bytes;
  while (!closed_) {
    std::optional<Message> message;
    try {
      message = take_message(rest);
    } catch (const Error&) {
      close();
    }
    if (!message) break;
    on_message_(*std::move(message));
  }
  bytes.erase(0, closed_ ? bytes.size() : bytes.size() - rest.size());
}

void Channel::close() {
  if (!std::exchange(closed_, true) && on_close_) on_close_();
}

}  // namespace stretto
