#include "os/packets.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace stretto {
namespace {

using Descriptors = std::array<int, 3>;

// One byte, with room for the descriptors beside it.
struct DescriptorPacket {
  DescriptorPacket() {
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

std::optional<std::string> receive_packet(int socket) {
  ssize_t size = 0;
  do {
    size = recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC);
  } while (size < 0 && errno == EINTR);
  if (size <= 0) return std::nullopt;
  std::string bytes(static_cast<std::size_t>(size), '\0');
  recv(socket, bytes.data(), bytes.size(), 0);
  return bytes;
}

void send_descriptors(int socket, const Descriptors& descriptors) {
  DescriptorPacket packet;
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof descriptors);
  std::memcpy(CMSG_DATA(rights), descriptors.data(), sizeof descriptors);
  while (sendmsg(socket, &packet.header, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::optional<std::array<Fd, 3>> receive_descriptors(int socket) {
  DescriptorPacket packet;
  ssize_t count = 0;
  do {
    count = recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && errno == EINTR);
  const cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&packet.header) : nullptr;
  Descriptors fds{};
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(sizeof fds)) return std::nullopt;
  std::memcpy(fds.data(), CMSG_DATA(rights), sizeof fds);
  return std::array{Fd(fds[0]), Fd(fds[1]), Fd(fds[2])};
}

}  // namespace stretto
