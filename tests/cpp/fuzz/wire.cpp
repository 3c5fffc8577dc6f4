// Any bytes either give messages or an Error, and a message that decodes survives a round trip.
// None get a stranger through the handshake.
#include <cstdlib>

#include "core/error.h"
#include "os/tls.h"
#include "wire/framing.h"

namespace stretto {
namespace {

std::string framed(const Message& message) {
  std::string bytes;
  append_message(bytes, message);
  return bytes;
}

std::optional<Message> take_if_well_formed(std::string_view& bytes) {
  try {
    return take_message(bytes);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_admitted(std::string_view bytes) {
  try {
    std::string answer;
    return TlsSession(TlsSession::Role::server, "secret").shake_hands(bytes, answer).has_value();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace
}  // namespace stretto

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace stretto;
  std::string_view bytes(data, size);
  // A TLS handshake starts with this byte. Trying all inputs would slow the search for messages.
  if (bytes.starts_with('\x16') && is_admitted(bytes)) std::abort();
  while (const auto message = take_if_well_formed(bytes)) {
    const std::string once = framed(*message);
    std::string_view rest = once;
    const auto again = take_message(rest);
    if (!again || !rest.empty() || framed(*again) != once) std::abort();
  }
  return 0;
}
