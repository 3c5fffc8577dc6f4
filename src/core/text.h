// Formatting for messages. Only fmt's small header is included here; text.cpp holds the rest.
#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stretto {

void vappend(std::string& out, fmt::string_view pattern, fmt::format_args arguments);

template <typename... Args>
void append(std::string& out, fmt::format_string<const Args&...> pattern, const Args&... args) {
  vappend(out, pattern.get(), fmt::make_format_args(args...));
}

// An object and not a function, so that a std::string argument cannot bring std::format in.
struct Format {
  template <typename... Args>
  std::string operator()(fmt::format_string<const Args&...> pattern, const Args&... args) const {
    std::string out;
    vappend(out, pattern.get(), fmt::make_format_args(args...));
    return out;
  }
};
inline constexpr Format format;  // NOLINT(readability-identifier-naming)

std::string join(const std::vector<std::string>& parts, std::string_view separator);
// "a, b, c and 4 more".
std::string join_some(const std::vector<std::string>& parts, std::size_t most);
std::vector<std::string> split(std::string_view whole, char separator);
std::string_view trimmed(std::string_view padded);
std::string replaced(std::string whole, std::string_view old, std::string_view with);
// Joins and quotes the words as a POSIX shell needs them typed.
std::string shell_line(const std::vector<std::string>& words);
std::string indent(std::string_view lines, std::string_view margin);
// Cuts to at most `bytes` without splitting a UTF-8 character.
std::string_view cut(std::string_view whole, std::size_t bytes);

// Appends to a text of which only the last lines are wanted.
void keep_tail(std::string& tail, std::string_view more);

// "1 trial", "2 trials".
std::string count_of(double count, std::string_view noun);
std::string duration_text(double seconds);
std::string bytes_text(double bytes);
// Local time as 2026-01-31_23-59-59.
std::string date_text(double unix_seconds);

std::size_t edit_distance(std::string_view left, std::string_view right);
std::optional<std::string> nearest(std::string_view wanted, const std::vector<std::string>& known);
// Whether two names differ by no more than a slip of the fingers, case aside.
bool looks_misspelt(std::string_view wanted, std::string_view known);

}  // namespace stretto
