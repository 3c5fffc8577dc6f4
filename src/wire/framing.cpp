#include "wire/framing.h"

#include "core/bytes.h"
#include "core/codec.h"
#include "core/error.h"
#include "core/limits.h"

namespace stretto {
namespace {

constexpr std::size_t kLengthSize = sizeof(std::uint32_t);

std::optional<std::size_t> frame_size(std::string_view bytes) {
  if (bytes.size() < kLengthSize) return std::nullopt;
  const std::size_t length = read_raw<std::uint32_t>(bytes);
  if (length > kMaxMessageBytes) fail(ErrorKind::corrupt, "a message of {} bytes", length);
  return kLengthSize + length;
}

}  // namespace

void append_message(std::string& out, const Message& message) {
  const std::size_t start = out.size();
  out.append(kLengthSize, '\0');
  Encoder(out).put(message);
  write_raw(out, start, static_cast<std::uint32_t>(out.size() - start - kLengthSize));
}

std::optional<Message> take_message(std::string_view& bytes) {
  const auto size = frame_size(bytes);
  if (!size || bytes.size() < *size) return std::nullopt;
  auto message = decode<Message>(bytes.substr(kLengthSize, *size - kLengthSize));
  bytes.remove_prefix(*size);
  return message;
}

std::size_t encoded_size(const Value& value) {
  std::string bytes;
  Encoder(bytes).put(value);
  return bytes.size();
}

}  // namespace stretto
