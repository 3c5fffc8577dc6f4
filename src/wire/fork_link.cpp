#include "wire/fork_link.h"

#include "core/bytes.h"
#include "os/packets.h"

namespace stretto {

void send_fork_request(int socket, const WorkerEnds& ends) {
  send_descriptors(socket, {ends.socket.get(), ends.out.get(), ends.err.get()});
}

void send_fork_news(int socket, ForkNews news) {
  std::string bytes;
  append_raw(bytes, news);
  send_some(socket, bytes);
}

std::optional<WorkerEnds> receive_fork_request(int socket) {
  auto received = receive_descriptors(socket);
  if (!received) return std::nullopt;
  auto& [link, out, err] = *received;
  return WorkerEnds{std::move(link), std::move(out), std::move(err)};
}

}  // namespace stretto
