#include "view/table.h"

#include <algorithm>

#include "core/text.h"

namespace stretto {
namespace {

std::size_t characters_in(std::string_view utf8) {
  return static_cast<std::size_t>(
      std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

}  // namespace

std::string printable(std::string_view plain) {
  std::string out(plain);
  std::ranges::replace_if(
      out, [](unsigned char byte) { return (byte < ' ' && byte != '\n') || byte == 0x7F; }, ' ');
  return out;
}

std::string escape_html(std::string_view plain) {
  std::string out;
  for (const char letter : plain) {
    if (std::string_view("<>&\"'$").find(letter) == std::string_view::npos) {
      out += letter;
    } else {
      append(out, "&#{};", static_cast<int>(letter));
    }
  }
  return out;
}

std::vector<std::string> table_lines(const Table& table, std::size_t width) {
  std::vector<std::string> lines(table.size());
  std::size_t used = 0;
  for (std::size_t column = 0; column < table.front().size(); ++column) {
    std::size_t widest = 0;
    for (const auto& row : table) widest = std::max(widest, characters_in(row[column]));
    used += 2 + widest;
    if (used > width) break;
    for (std::size_t row = 0; row < table.size(); ++row) {
      const std::string& cell = table[row][column];
      append(lines[row], "  {}{}", printable(cell), std::string(widest - characters_in(cell), ' '));
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

std::string table_html(const Table& table) {
  std::string html = "<table>";
  for (const auto& row : table) {
    const std::string_view tag = &row == table.data() ? "th" : "td";
    html += "<tr>";
    for (const std::string& cell : row) append(html, "<{0}>{1}</{0}>", tag, escape_html(cell));
    html += "</tr>";
  }
  return html + "</table>";
}

}  // namespace stretto
