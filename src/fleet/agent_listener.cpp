#include "fleet/agent_listener.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <charconv>

#include "core/error.h"
#include "os/clock.h"
#include "os/network.h"

namespace stretto {
namespace {

// Strangers may take no more than this many descriptors, and each for no longer than this.
constexpr std::size_t kMostPending = 512;
constexpr double kHandshakeSeconds = 5;

std::uint16_t port_in(std::string_view place) {
  if (place.find(':') == std::string_view::npos) return 0;
  const std::string_view digits = place.substr(place.find(':') + 1);
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), port);
  require(parsed.ec == std::errc() && parsed.ptr == digits.end(),
          "STRETTO_LISTEN must be HOST, :PORT or HOST:PORT, not '{}'.", place);
  return port;
}

// So little always fits into a new socket's buffer.
void answer(int socket, Handshake& handshake) {
  const std::string outgoing = handshake.take_outgoing();
  send(socket, outgoing.data(), outgoing.size(), MSG_NOSIGNAL);
}

}  // namespace

AgentListener::AgentListener(EventLoop& loop, const std::string& place, std::string secret,
                             Handlers handlers)
    : loop_(loop),
      host_(place.substr(0, place.find(':'))),
      secret_(std::move(secret)),
      handlers_(std::move(handlers)),
      listener_(listen_on(host_.empty() ? "0.0.0.0" : host_, port_in(place))),
      watch_(loop, listener_.get()) {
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
    PendingConnection& connection =
        *pending_.emplace_back(std::make_unique<PendingConnection>(PendingConnection{
            Handshake(Side::controller, secret_), peer_address(socket.get()), steady_now()}));
    answer(socket.get(), connection.handshake);
    connection.reader = std::make_unique<FdReader>(
        loop_, std::move(socket),
        [this, &connection](std::string& bytes) { hear(connection, bytes); },
        [&connection] { connection.done = true; });
  }
}

void AgentListener::hear(PendingConnection& connection, std::string& bytes) const {
  Handshake& handshake = connection.handshake;
  try {
    while (!connection.done && bytes.size() >= handshake.wanted()) {
      const std::size_t count = handshake.wanted();
      handshake.step(std::string_view(bytes).substr(0, count));
      bytes.erase(0, count);
      answer(connection.reader->fd(), handshake);
      if (handshake.wanted() > 0) continue;
      require(handshake.peer_release() == STRETTO_VERSION,
              "it has Stretto {}, and the driver has {}", handshake.peer_release(),
              STRETTO_VERSION);
      connection.done = true;
      handlers_.on_admitted(Fd(fcntl(connection.reader->fd(), F_DUPFD_CLOEXEC, 0)),
                            handshake.seals());
    }
  } catch (const Error& error) {
    connection.done = true;
    handlers_.on_refused(connection.address, error.what());
  }
  if (connection.done) connection.reader->hold(true);
}

}  // namespace stretto
