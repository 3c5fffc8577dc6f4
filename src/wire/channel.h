#pragma once

#include <functional>
#include <string>

#include "os/fd_reader.h"
#include "wire/handshake.h"
#include "wire/messages.h"

namespace stretto {

// Messages over a socket, on an event loop. It never blocks. The handlers must not destroy it.
class Channel {
 public:
  using OnMessage = std::function<void(Message&&)>;

  // `on_close` is called once, when the peer has gone or has sent something malformed.
  Channel(EventLoop& loop, Fd socket, OnMessage on_message, FdReader::OnClose on_close,
          std::optional<Seals> seals = std::nullopt);

  // Messages are held until flush(), so that a burst costs one write.
  void queue(const Message& message);
  void flush();
  void send(const Message& message) {
    queue(message);
    flush();
  }

  std::size_t backlog() const { return outgoing_.size() - sent_; }
  void drain() { reader_.drain(); }
  int fd() const { return reader_.fd(); }

 private:
  void on_data(std::string& bytes);
  void close();

  OnMessage on_message_;
  FdReader::OnClose on_close_;
  std::optional<Seals> seals_;
  std::string outgoing_;
  std::size_t sent_ = 0;
  bool awaiting_room_ = false;
  bool closed_ = false;
  FdReader reader_;
};

}  // namespace stretto
