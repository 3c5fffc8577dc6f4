#include "fleet/agent_listener.h"

#include <charconv>

#include "core/error.h"
#include "os/clock.h"
#include "os/network.h"

namespace stretto {
namespace {

// Strangers may take no more than this many descriptors, and each for no longer than this.
constexpr std::size_t kMostPending = 512;
constexpr double kHandshakeSeconds = 5;

// Where the colon before the port is, or the end.
std::size_t end_of_host(std::string_view place) {
  return std::min(place.find(':', place.starts_with('[') ? place.find(']') : 0), place.size());
}

std::string host_in(std::string_view place) {
  const std::string_view host = place.substr(0, end_of_host(place));
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  return std::string(has_brackets ? host.substr(1, host.size() - 2) : host);
}

std::uint16_t port_in(std::string_view place) {
  if (end_of_host(place) == place.size()) return 0;
  const std::string_view digits = place.substr(end_of_host(place) + 1);
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), port);
  require(parsed.ec == std::errc() && parsed.ptr == digits.end(),
          "STRETTO_LISTEN must be HOST, :PORT or HOST:PORT, with an IPv6 address in brackets, not "
          "'{}'.",
          place);
  return port;
}

}  // namespace

AgentListener::AgentListener(EventLoop& loop, const std::string& place, std::string secret,
                             Handlers handlers)
    : loop_(loop),
      host_(host_in(place)),
      secret_(std::move(secret)),
      handlers_(std::move(handlers)),
      listener_(listen_on(host_, port_in(place))),
      watch_(loop, listener_.get()) {
  load_tls();
  tidy();
}

std::function<AgentConnectInfo()> AgentListener::connect_info() const {
  return [host = host_, port = std::to_string(local_port(listener_.get())), secret = secret_] {
    if (!host.empty()) return AgentConnectInfo{{host, port}, secret};
    std::vector<std::string> addresses;
    for (const Interface& interface : interfaces_by_preference())
      addresses.push_back(interface.address);
    return AgentConnectInfo{{join(addresses, ","), port}, secret};
  };
}

void AgentListener::tidy() {
  std::erase_if(pending_, [](const auto& connection) {
    return connection->done || steady_now() - connection->since > kHandshakeSeconds;
  });
  if (std::exchange(listening_, true)) return;
  watch_.when_readable([this] { accept_connections(); });
}

void AgentListener::accept_connections() {
  listening_ = false;
  while (pending_.size() < kMostPending) {
    Fd socket = accept_connection(listener_.get());
    if (!socket) return;
    PendingConnection& connection = *pending_.emplace_back(std::make_unique<PendingConnection>(
        PendingConnection{TlsSession(TlsSession::Role::server, secret_), peer_address(socket.get()),
                          steady_now()}));
    connection.reader = std::make_unique<FdReader>(
        loop_, std::move(socket),
        [this, &connection](std::string& bytes) { hear(connection, bytes); },
        [&connection] { connection.done = true; });
  }
}

void AgentListener::hear(PendingConnection& connection, std::string& bytes) const {
  if (connection.done) return;
  const int socket = connection.reader->fd();
  std::string answer;
  try {
    if (const auto release = connection.tls.shake_hands(std::exchange(bytes, {}), answer)) {
      require(*release == STRETTO_VERSION, "it has Stretto {}, and the driver has {}", *release,
              STRETTO_VERSION);
      connection.done = true;
      handlers_.on_admitted(duplicate(socket), std::move(connection.tls));
    }
  } catch (const Error& error) {
    connection.done = true;
    handlers_.on_refused(connection.address, error.what());
  }
  // The answer is so small that it always fits into a new socket's buffer.
  send_some(socket, answer);
  if (connection.done) connection.reader->hold(true);
}

}  // namespace stretto
