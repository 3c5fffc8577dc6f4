#include "wire/fork_link.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace stretto {
namespace {

using Descriptors = std::array<int, 3>;

// One byte, with room for the descriptors beside it.
struct Packet {
  Packet() {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  char byte = 0;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control{};
  msghdr header{};
};

}  // namespace

void send_fork_request(int socket, const WorkerEnds& ends) {
  const Descriptors fds = {ends.socket.get(), ends.out.get(), ends.err.get()};
  Packet packet;
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof fds);
  std::memcpy(CMSG_DATA(rights), fds.data(), sizeof fds);
  while (sendmsg(socket, &packet.header, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

void send_fork_news(int socket, ForkNews news) {
  while (send(socket, &news, sizeof news, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::optional<WorkerEnds> receive_fork_request(int socket) {
  Packet packet;
  ssize_t count = 0;
  do {
    count = recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && errno == EINTR);
  const cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&packet.header) : nullptr;
  Descriptors fds{};
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(sizeof fds)) return std::nullopt;
  std::memcpy(fds.data(), CMSG_DATA(rights), sizeof fds);
  return WorkerEnds{Fd(fds[0]), Fd(fds[1]), Fd(fds[2])};
}

}  // namespace stretto
