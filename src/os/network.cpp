#include "os/network.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstring>
#include <set>

#include "core/error.h"
#include "os/process.h"

namespace stretto {
namespace {

namespace ip = boost::asio::ip;
using Endpoint = ip::tcp::endpoint;

std::vector<Endpoint> resolve(const std::string& host, std::uint16_t port,
                              boost::system::error_code& error) {
  boost::asio::io_context context(1);
  std::vector<Endpoint> found;
  for (const auto& entry : ip::tcp::resolver(context).resolve(host, std::to_string(port), error))
    found.push_back(entry.endpoint());
  std::ranges::stable_partition(found, [](const Endpoint& it) { return it.address().is_v4(); });
  return found;
}

// Asio's own open() would leave the descriptor to every program that we start.
void open_for(const Endpoint& place, auto& socket, boost::system::error_code& error) {
  const int fd = ::socket(place.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  error.assign(fd < 0 ? errno : 0, boost::system::system_category());
  if (!error) socket.assign(place.protocol(), fd);
}

Endpoint end_of(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  Endpoint end;
  auto size = static_cast<socklen_t>(end.capacity());
  ask(socket, end.data(), &size);
  return end;
}

// A socket that serves both families shows an IPv4 address inside an IPv6 one.
std::string address_text(const ip::address& address) {
  if (address.is_v6() && address.to_v6().is_v4_mapped())
    return make_address_v4(ip::v4_mapped, address.to_v6()).to_string();
  return address.to_string();
}

void send_without_delay(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

// Refuses other families, and addresses that mean something only with their interface's name.
std::optional<ip::address> usable_address(const sockaddr* raw) {
  if (raw == nullptr || (raw->sa_family != AF_INET && raw->sa_family != AF_INET6)) return {};
  Endpoint end;
  std::memcpy(end.data(), raw,
              raw->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  if (end.address().is_v6() && end.address().to_v6().is_link_local()) return {};
  return end.address();
}

}  // namespace

Fd listen_on(const std::string& host, std::uint16_t port) {
  boost::asio::io_context context(1);
  boost::system::error_code error;
  // The first serves IPv4 too, and fails on a machine without IPv6.
  const std::vector<Endpoint> all = {{ip::tcp::v6(), port}, {ip::tcp::v4(), port}};
  for (const Endpoint& place : host.empty() ? all : resolve(host, port, error)) {
    ip::tcp::acceptor acceptor(context);
    open_for(place, acceptor, error);
    if (error) continue;
    acceptor.set_option(ip::tcp::acceptor::reuse_address(true));
    const int off = 0;
    setsockopt(acceptor.native_handle(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (!acceptor.bind(place, error) && !acceptor.listen(SOMAXCONN, error))
      return Fd(acceptor.release());
  }
  fail(ErrorKind::system, "Could not listen on {}: {}.", host_and_port(host, port),
       error.message());
}

Fd accept_connection(int listener) {
  Fd connection(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (connection) send_without_delay(connection.get());
  return connection;
}

Fd dial(const std::string& host, std::uint16_t port, double seconds, std::error_code& error) {
  boost::system::error_code latest;
  for (const Endpoint& place : resolve(host, port, latest)) {
    boost::asio::io_context context(1);
    ip::tcp::socket socket(context);
    open_for(place, socket, latest);
    if (latest) continue;
    latest = boost::asio::error::timed_out;
    socket.async_connect(place, [&](boost::system::error_code outcome) { latest = outcome; });
    context.run_for(std::chrono::milliseconds(static_cast<int>(seconds * 1000)));
    if (latest) continue;
    send_without_delay(socket.native_handle());
    return Fd(socket.release());
  }
  error = latest;
  return {};
}

std::string host_and_port(const std::string& host, std::uint16_t port) {
  return host.find(':') == std::string::npos ? format("{}:{}", host, port)
                                             : format("[{}]:{}", host, port);
}

std::uint16_t local_port(int socket) { return end_of(socket, getsockname).port(); }
std::string local_address(int socket) {
  return address_text(end_of(socket, getsockname).address());
}
std::string peer_address(int socket) { return address_text(end_of(socket, getpeername).address()); }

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
      const auto address = usable_address(next->ifa_addr);
      if (address && (next->ifa_flags & unsigned{IFF_UP}) != 0)
        found.push_back({next->ifa_name, address->to_string()});
    }
    freeifaddrs(all);
  }
  std::ranges::stable_sort(found, {}, [](const Interface& it) {
    const ip::address address = ip::make_address(it.address);
    return std::pair(address.is_loopback(), address.is_v6());
  });
  if (found.empty()) found.push_back({"lo", "127.0.0.1"});
  return found;
}

std::vector<Interface> interfaces_by_preference() {
  std::vector<Interface> found = interfaces();
  std::set<std::string> names;
  for (const Interface& interface : found) names.insert(interface.name);
  // With loopback and one other, there is no choice to make.
  if (names.size() <= 2) return found;
  boost::system::error_code unknown;
  const std::vector<Endpoint> named = resolve(host_name(), 0, unknown);
  if (!named.empty() && !named[0].address().is_loopback()) {
    std::ranges::stable_partition(
        found, [&](const Interface& it) { return it.address == named[0].address().to_string(); });
  }
  return found;
}

}  // namespace stretto
