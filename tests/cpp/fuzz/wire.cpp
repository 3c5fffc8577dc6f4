// Any bytes either give messages or an Error, and a message that decodes survives a round trip.
#include <cstdlib>

#include "core/error.h"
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

}  // namespace
}  // namespace stretto

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace stretto;
  std::string_view bytes(data, size);
  while (const auto message = take_if_well_formed(bytes)) {
    const std::string once = framed(*message);
    std::string_view rest = once;
    const auto again = take_message(rest);
    if (!again || !rest.empty() || framed(*again) != once) std::abort();
  }
  return 0;
}
