// TCP over IPv4. Addresses are dotted numbers or host names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "os/fd.h"

namespace stretto {

// Port 0 takes any that is free. The socket does not block.
Fd listen_on(const std::string& address, std::uint16_t port);
// Empty if nobody is waiting, or no descriptor is left.
Fd accept_connection(int listener);
// Empty, with errno set, if it fails. Reads of the socket block for at most `seconds`.
Fd dial(const std::string& address, std::uint16_t port, double seconds);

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
// Those that are up, with loopback last. It asks no name server, which could take seconds.
std::vector<Interface> interfaces();
// The same, led by the one that the host's name stands for: others are known to reach that.
std::vector<Interface> interfaces_by_preference();

}  // namespace stretto
