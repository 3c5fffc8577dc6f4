// A message on a stream: its length in four bytes, then its encoding.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "wire/messages.h"

namespace stretto {

void append_message(std::string& out, const Message& message);

// Takes one message off the front of `bytes`, or none if it has not all arrived. Throws an Error
// of kind `corrupt` for one that is malformed or, as soon as its length is known, too long.
std::optional<Message> take_message(std::string_view& bytes);

std::size_t encoded_size(const Value& value);

}  // namespace stretto
