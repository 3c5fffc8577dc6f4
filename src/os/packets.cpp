#include "os/packets.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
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

void send_descriptors(int socket, const std::vector<int>& descriptors) {
  DescriptorPacket packet;
  const std::size_t size = std::min(descriptors.size() * sizeof(int), sizeof(Descriptors));
  packet.header.msg_controllen = CMSG_SPACE(size);
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(size);
  std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
  while (sendmsg(socket, &packet.header, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::vector<Fd> receive_descriptors(int socket) {
  DescriptorPacket packet;
  ssize_t count = 0;
  do {
    count = recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && errno == EINTR);
  const cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&packet.header) : nullptr;
  if (rights == nullptr) return {};
  Descriptors fds{};
  const std::size_t size = std::min<std::size_t>(rights->cmsg_len - CMSG_LEN(0), sizeof fds);
  std::memcpy(fds.data(), CMSG_DATA(rights), size);
  return {fds.begin(), fds.begin() + static_cast<std::ptrdiff_t>(size / sizeof(int))};
}

}  // namespace stretto
