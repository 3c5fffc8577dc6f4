// Datagram sockets that are named by a file, and so are as private as its folder.
#pragma once

#include <string>

#include "os/fd.h"

namespace stretto {

// It replaces the file. The result is empty if the folder cannot hold a socket.
Fd bind_datagram_socket(const std::string& folder, const std::string& name);
// The result is empty if nothing is bound to the file.
Fd connect_datagram_socket(const std::string& folder, const std::string& name);

}  // namespace stretto
