// What a socket pair of the kind `packets` carries. A peer that is gone shows on the receiving
// side.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "os/fd.h"

namespace stretto {

// Blocks. None once the peer is gone.
std::optional<std::string> receive_packet(int socket);

void send_descriptors(int socket, const std::array<int, 3>& descriptors);
// Blocks. None once the peer is gone.
std::optional<std::array<Fd, 3>> receive_descriptors(int socket);

}  // namespace stretto
