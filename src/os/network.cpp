#include "os/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/text.h"
#include "os/process.h"

namespace stretto {
namespace {

sockaddr_in as_internet(const sockaddr* generic) {
  sockaddr_in internet{};
  std::memcpy(&internet, generic, sizeof internet);
  return internet;
}

sockaddr* as_generic(sockaddr_in& internet) { return reinterpret_cast<sockaddr*>(&internet); }

std::string dotted(const sockaddr_in& internet) {
  std::array<char, INET_ADDRSTRLEN> address{};
  inet_ntop(AF_INET, &internet.sin_addr, address.data(), address.size());
  return address.data();
}

std::optional<sockaddr_in> resolve(const std::string& address, std::uint16_t port) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), nullptr, &wanted, &found) != 0) {
    errno = EADDRNOTAVAIL;
    return std::nullopt;
  }
  sockaddr_in internet = as_internet(found->ai_addr);
  freeaddrinfo(found);
  internet.sin_port = htons(port);
  return internet;
}

sockaddr_in end_of(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_in internet{};
  socklen_t size = sizeof internet;
  ask(socket, as_generic(internet), &size);
  return internet;
}

void turn_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

bool is_loopback(const std::string& address) { return address.starts_with("127."); }

}  // namespace

Fd listen_on(const std::string& address, std::uint16_t port) {
  Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  turn_on(listener.get(), SOL_SOCKET, SO_REUSEADDR);
  auto place = resolve(address, port);
  if (!place || bind(listener.get(), as_generic(*place), sizeof *place) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    fail_system(format("listen on {}:{}", address, port));
  }
  return listener;
}

Fd accept_connection(int listener) {
  Fd connection(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (connection) turn_on(connection.get(), IPPROTO_TCP, TCP_NODELAY);
  return connection;
}

Fd dial(const std::string& address, std::uint16_t port, double seconds) {
  auto place = resolve(address, port);
  if (!place) return {};
  Fd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{static_cast<time_t>(seconds),
                      static_cast<suseconds_t>(std::fmod(seconds, 1) * 1e6)};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(connection.get(), SOL_SOCKET, option, &limit, sizeof limit);
  turn_on(connection.get(), IPPROTO_TCP, TCP_NODELAY);
  if (connect(connection.get(), as_generic(*place), sizeof *place) == 0) return connection;
  const int cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
  connection.close();
  errno = cause;
  return {};
}

std::uint16_t local_port(int socket) { return ntohs(end_of(socket, getsockname).sin_port); }
std::string local_address(int socket) { return dotted(end_of(socket, getsockname)); }
std::string peer_address(int socket) { return dotted(end_of(socket, getpeername)); }

double unanswered_seconds(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return 0;
  // One probe of a full window may be under way.
  return info.tcpi_unacked > 0 || info.tcpi_probes > 1 ? info.tcpi_last_ack_recv / 1000.0 : 0;
}

std::vector<Interface> interfaces() {
  std::vector<Interface> found;
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) == 0) {
    for (const ifaddrs* next = all; next != nullptr; next = next->ifa_next) {
      if (next->ifa_addr != nullptr && next->ifa_addr->sa_family == AF_INET &&
          (next->ifa_flags & unsigned{IFF_UP}) != 0) {
        found.push_back({next->ifa_name, dotted(as_internet(next->ifa_addr))});
      }
    }
    freeifaddrs(all);
  }
  std::ranges::stable_sort(found, {}, [](const Interface& it) { return is_loopback(it.address); });
  if (found.empty()) found.push_back({"lo", "127.0.0.1"});
  return found;
}

std::vector<Interface> interfaces_by_preference() {
  std::vector<Interface> found = interfaces();
  if (found.size() <= 2) return found;
  if (const auto named = resolve(host_name(), 0); named && !is_loopback(dotted(*named))) {
    std::ranges::stable_sort(found, {},
                             [&](const Interface& it) { return it.address != dotted(*named); });
  }
  return found;
}

}  // namespace stretto
