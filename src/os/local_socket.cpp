#include "os/local_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/text.h"

namespace stretto {
namespace {

// An address has room for only 107 bytes, so it reaches the folder through a descriptor.
Fd datagram_socket(const Fd& folder, const std::string& name, decltype(::bind) attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  format("/proc/self/fd/{}/{}", folder.get(), name)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd made(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (attach(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return made;
}

}  // namespace

Fd bind_datagram_socket(const std::string& folder, const std::string& name) {
  const Fd opened(open(folder.c_str(), O_PATH | O_CLOEXEC));
  unlinkat(opened.get(), name.c_str(), 0);
  return datagram_socket(opened, name, ::bind);
}

Fd connect_datagram_socket(const std::string& folder, const std::string& name) {
  const Fd opened(open(folder.c_str(), O_PATH | O_CLOEXEC));
  return datagram_socket(opened, name, [](int fd, const sockaddr* to, socklen_t size) noexcept {
    return connect(fd, to, size);
  });
}

}  // namespace stretto
