// What a socket pair of the kind `packets` carries. A peer that is gone shows on the receiving
// side.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/fd.h"

namespace stretto {

// Blocks. None once the peer is gone.
std::optional<std::string> receive_packet(int socket);

// A packet carries three descriptors at most.
void send_descriptors(int socket, const std::vector<int>& descriptors);
// Returns none once the peer is gone, and if a non-blocking socket has nothing.
std::vector<Fd> receive_descriptors(int socket);

}  // namespace stretto
