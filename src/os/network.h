// TCP over IPv4 and IPv6. A host is a name or an address; of a name's addresses, IPv4 comes first.
#pragma once

#include <cstdint>
#include <string>
#include <system_error>
#include <vector>

#include "os/fd.h"

namespace stretto {

// An empty host stands for all of this machine's addresses, and port 0 for any that is free.
// The socket does not block.
Fd listen_on(const std::string& host, std::uint16_t port);
// Empty if nobody is waiting, or no descriptor is left.
Fd accept_connection(int listener);
// Empty, with `error` set, if it fails. Each of the host's addresses is given `seconds`.
Fd dial(const std::string& host, std::uint16_t port, double seconds, std::error_code& error);

// "10.0.0.1:80" or "[fd00::1]:80".
std::string host_and_port(const std::string& host, std::uint16_t port);
std::uint16_t local_port(int socket);
std::string local_address(int socket);
std::string peer_address(int socket);
// For how long the other machine's kernel has owed an acknowledgement. A peer that is only too
// busy to read owes none.
double unanswered_seconds(int socket);

struct Interface {
  std::string name;
  std::string address;
};
// Those that are up, with IPv4 before IPv6 and loopback last. It asks no name server, which could
// take seconds.
std::vector<Interface> interfaces();
// The same, led by the one that the host's name stands for: others are known to reach that.
std::vector<Interface> interfaces_by_preference();

}  // namespace stretto
