#define FMT_HEADER_ONLY
#include "core/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cctype>
#include <cmath>
#include <ctime>
#include <numeric>

namespace stretto {

void vappend(std::string& out, fmt::string_view pattern, fmt::format_args arguments) {
  fmt::memory_buffer buffer;
  fmt::vformat_to(fmt::appender(buffer), pattern, arguments);
  out.append(buffer.data(), buffer.size());
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return boost::join(parts, separator);
}

std::string join_some(const std::vector<std::string>& parts, std::size_t most) {
  if (parts.size() <= most) return join(parts, ", ");
  const auto shown = parts.begin() + static_cast<std::ptrdiff_t>(most);
  return format("{} and {} more", join({parts.begin(), shown}, ", "), parts.size() - most);
}

std::vector<std::string> split(std::string_view whole, char separator) {
  std::vector<std::string> parts;
  boost::split(parts, whole, [&](char letter) { return letter == separator; });
  // A final separator ends the last part, as a newline ends a line.
  if (parts.back().empty()) parts.pop_back();
  return parts;
}

std::string_view trimmed(std::string_view padded) {
  return boost::trim_copy_if(padded, boost::is_any_of(" \t\r\n"));
}

std::string replaced(std::string whole, std::string_view old, std::string_view with) {
  boost::replace_all(whole, old, with);
  return whole;
}

std::string shell_line(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("_-+=.,/:@%").find(static_cast<char>(letter)) !=
                 std::string_view::npos;
    });
    quoted.push_back(plain ? word : format("'{}'", replaced(word, "'", R"('\'')")));
  }
  return join(quoted, " ");
}

std::string indent(std::string_view lines, std::string_view margin) {
  std::string out;
  for (const std::string& line : split(lines, '\n')) append(out, "{}{}\n", margin, line);
  return out;
}

std::string_view cut(std::string_view whole, std::size_t bytes) {
  if (whole.size() <= bytes) return whole;
  while (bytes > 0 && (static_cast<unsigned char>(whole[bytes]) & 0xC0U) == 0x80U) --bytes;
  return whole.substr(0, bytes);
}

void keep_tail(std::string& tail, std::string_view more) {
  constexpr std::size_t kKeptBytes = 3000;
  tail += more;
  // Python ends a crash report with this list, which would push the stack out. It comes in pieces.
  constexpr std::string_view kList = "\nExtension modules: ";
  if (const std::size_t start = tail.find(kList); start != std::string::npos) {
    const std::size_t end = tail.find('\n', start + 1);
    if (end == std::string::npos) {
      tail.resize(start + kList.size());
    } else {
      tail.erase(start, end - start);
    }
  }
  if (tail.size() <= kKeptBytes) return;
  const std::size_t line_end = tail.find('\n', tail.size() - kKeptBytes);
  tail.erase(0, line_end < tail.size() - 1 ? line_end + 1 : tail.size() - kKeptBytes);
}

std::string count_of(double count, std::string_view noun) {
  return format("{:.10g} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string duration_text(double seconds) {
  if (seconds < 0.95) return format("{:.0f} ms", std::max(seconds, 0.0) * 1000);
  if (seconds < 9.95) return format("{:.1f} s", seconds);
  const auto whole = std::llround(std::min(seconds, 1e12));
  if (whole < 60) return format("{} s", whole);
  if (whole < 3600) return format("{} min {} s", whole / 60, whole % 60);
  return format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

std::string bytes_text(double bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return format("{:g} {}", std::round(bytes * 10) / 10, kUnits[unit]);
}

std::string date_text(double unix_seconds) {
  // Thousands of results share each second, and the conversion is slow.
  thread_local std::time_t cached_second = -1;
  thread_local std::string cached;
  const auto second = static_cast<std::time_t>(unix_seconds);
  if (second != cached_second) {
    std::tm local{};
    localtime_r(&second, &local);
    std::array<char, 64> buffer{};
    cached.assign(buffer.data(),
                  std::strftime(buffer.data(), buffer.size(), "%Y-%m-%d_%H-%M-%S", &local));
    cached_second = second;
  }
  return cached;
}

std::size_t edit_distance(std::string_view left, std::string_view right) {
  const auto fold = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (fold(letter) == fold(right[column - 1]) ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

std::optional<std::string> nearest(std::string_view wanted, const std::vector<std::string>& known) {
  // "acc" is nearer to "accuracy" than "lr" is, although it takes more edits.
  const auto remoteness = [&](const std::string& name) {
    const bool contained = name.find(wanted) != std::string::npos ||
                           (name.size() > 2 && wanted.find(name) != std::string_view::npos);
    const auto longest = static_cast<double>(std::max({wanted.size(), name.size(), size_t{1}}));
    return static_cast<double>(edit_distance(wanted, name)) / longest * (contained ? 0.5 : 1.0);
  };
  const auto best = std::ranges::min_element(known, {}, remoteness);
  if (best == known.end()) return std::nullopt;
  return *best;
}

bool looks_misspelt(std::string_view wanted, std::string_view known) {
  return edit_distance(wanted, known) <= std::min<std::size_t>(2, wanted.size() / 3);
}

}  // namespace stretto
