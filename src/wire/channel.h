#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/fd_reader.h"
#include "os/tls.h"
#include "wire/messages.h"

namespace stretto {

// Messages over a socket, on an event loop. It never blocks. The handlers must not destroy it.
class Channel {
 public:
  using OnMessage = std::function<void(Message&&)>;

  // `on_close` is called once, when the peer has gone or has sent something malformed. A socket
  // to another machine comes with `tls`, whose handshake is over.
  Channel(EventLoop& loop, Fd socket, OnMessage on_message, FdReader::OnClose on_close,
          std::optional<TlsSession> tls = std::nullopt);

  // Messages are held until flush(), so that a burst costs one write.
  void queue(const Message& message);
  void flush();
  void send(const Message& message) {
    queue(message);
    flush();
  }

  std::size_t backlog() const { return unencrypted_.size() + outgoing_.size() - sent_; }
  void drain() { reader_.drain(); }
  int fd() const { return reader_.fd(); }

 private:
  void on_data(std::string& bytes);
  void deliver(std::string& bytes);
  void close();

  OnMessage on_message_;
  FdReader::OnClose on_close_;
  std::optional<TlsSession> tls_;
  std::string unencrypted_;
  std::string decrypted_;
  std::string outgoing_;
  std::size_t sent_ = 0;
  bool awaiting_room_ = false;
  bool closed_ = false;
  FdReader reader_;
};

}  // namespace stretto
