#include "wire/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>

#include "core/error.h"
#include "wire/framing.h"

namespace stretto {

Channel::Channel(EventLoop& loop, Fd socket, OnMessage on_message, FdReader::OnClose on_close,
                 std::optional<Seals> seals)
    : on_message_(std::move(on_message)),
      on_close_(std::move(on_close)),
      seals_(std::move(seals)),
      reader_(
          loop, std::move(socket), [this](std::string& bytes) { on_data(bytes); },
          [this] { close(); }) {
  fcntl(reader_.fd(), F_SETFL, O_NONBLOCK);
}

void Channel::queue(const Message& message) {
  seals_ ? append_message(outgoing_, message, seals_->sending) : append_message(outgoing_, message);
}

void Channel::flush() {
  while (backlog() > 0 && !awaiting_room_) {
    const ssize_t count = ::send(reader_.fd(), &outgoing_[sent_], backlog(), MSG_NOSIGNAL);
    if (count >= 0) {
      sent_ += static_cast<std::size_t>(count);
    } else if (errno == EAGAIN) {
      awaiting_room_ = true;
      reader_.watch().when_writable([this] {
        awaiting_room_ = false;
        flush();
      });
    } else if (errno != EINTR) {
      // The peer is gone, which the reading side reports once it has read what is left.
      sent_ = outgoing_.size();
    }
  }
  if (sent_ >= backlog()) outgoing_.erase(0, std::exchange(sent_, 0));
}

void Channel::on_data(std::string& bytes) {
  std::string_view rest = bytes;
  while (!closed_) {
    std::optional<Message> message;
    try {
      message = seals_ ? take_message(rest, seals_->receiving) : take_message(rest);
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
