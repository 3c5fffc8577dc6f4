#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "core/text.h"

namespace stretto {

enum class ErrorKind : std::uint8_t {
  invalid,    // The user's input is wrong.
  resources,  // A request can never be met.
  storage,    // The file system refused.
  corrupt,    // Stored or received bytes cannot be understood.
  in_use,     // Another driver owns the run.
  system,     // A process could not be started or reached.
  internal,   // A bug of ours.
};

// A control character, which stands before and after the id of a setting in a message.
constexpr std::string_view kSettingMark = "\x1f";

// Names a setting in a message, with a value for it if one is given. Each front end then writes it
// in its own way, by spell_settings().
std::string setting_name(std::string_view id, std::string_view value = "");

// The message is written for the user: it names the cause and, where there is one, the fix.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message);
  ErrorKind kind() const { return kind_; }
  // The message with its settings still marked. In what() they are plain ids.
  const std::string& marked() const { return marked_; }

 private:
  ErrorKind kind_;
  std::string marked_;
};

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> pattern,
                       const Args&... args) {
  throw Error(kind, format(pattern, args...));
}

// Refuses the user's input unless `valid`.
template <typename... Args>
void require(bool valid, fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (!valid) fail(ErrorKind::invalid, pattern, args...);
}

}  // namespace stretto
