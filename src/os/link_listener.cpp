#include "os/link_listener.h"

#include "os/local_socket.h"
#include "os/packets.h"

namespace stretto {

Fd open_link(const std::string& folder, const std::string& name, int file) {
  const Fd listener = connect_datagram_socket(folder, name);
  if (!listener) return {};
  FdPair link = make_socket_pair(SocketKind::stream);
  std::vector<int> ends = {link.theirs.get()};
  if (file >= 0) ends.push_back(file);
  send_descriptors(listener.get(), ends);
  return std::move(link.ours);
}

LinkListener::LinkListener(EventLoop& loop, const std::string& folder, const std::string& name,
                           std::function<void(std::vector<Fd>)> on_link)
    : socket_(bind_datagram_socket(folder, name)), on_link_(std::move(on_link)) {
  if (!socket_) return;
  make_non_blocking(socket_.get());
  watch_.emplace(loop, socket_.get());
  listen();
}

void LinkListener::listen() {
  if (!watch_) return;
  watch_->when_readable([this] {
    for (auto ends = receive_descriptors(socket_.get()); !ends.empty();
         ends = receive_descriptors(socket_.get()))
      on_link_(std::move(ends));
    listen();
  });
}

}  // namespace stretto
