#include "wire/fork_link.h"

#include "core/bytes.h"
#include "os/packets.h"

namespace stretto {

void send_fork_request(int socket, const WorkerEnds& ends) {
  send_descriptors(socket, {ends.socket.get(), ends.out.get(), ends.err.get()});
}

std::string imports_path(const std::string& scratch) { return scratch + "/imports"; }

void send_fork_news(int socket, ForkNews news) {
  std::string bytes;
  append_raw(bytes, news);
  send_some(socket, bytes);
}

std::optional<WorkerEnds> receive_fork_request(int socket) {
  std::vector<Fd> ends = receive_descriptors(socket);
  if (ends.size() != 3) return std::nullopt;
  return WorkerEnds{std::move(ends[0]), std::move(ends[1]), std::move(ends[2])};
}

}  // namespace stretto
