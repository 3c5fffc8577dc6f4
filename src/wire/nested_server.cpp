#include "wire/nested_server.h"

#include <filesystem>

#include "core/codec.h"
#include "core/text.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/process.h"
#include "wire/fork_link.h"

namespace stretto {

constexpr const char* kNestedSocketName = "nested-servers";

// An environment may be too large for a packet, so the third descriptor is a file that holds it.
void request_nested_server(const std::vector<std::string>& command,
                           const std::vector<std::string>& environment, Fd link, Fd output) {
  std::string start;
  Encoder(start).put(NestedStart{std::stoi(command.at(2)),
                                 {command.begin() + 3, command.end()},
                                 environment,
                                 std::filesystem::current_path()});
  // If nothing listens, the link closes, as it does for a server that has died.
  send_fork_request(connect_datagram_socket(command.at(1), kNestedSocketName).get(),
                    {std::move(link), std::move(output), file_holding(start)});
}

Fd listen_for_nested_requests(const std::string& scratch) {
  return bind_datagram_socket(scratch, kNestedSocketName);
}

std::optional<NestedRequest> receive_nested_request(int listener) {
  auto received = receive_fork_request(listener);
  if (!received) return std::nullopt;
  auto& [link, output, start] = *received;
  return NestedRequest{decode<NestedStart>(try_read_file(descriptor_path(start.get()))),
                       std::move(link), std::move(output)};
}

}  // namespace stretto
