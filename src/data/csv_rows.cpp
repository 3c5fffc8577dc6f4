#include "data/csv_rows.h"

namespace stretto {
namespace {

// Old Windows programs end a file with Ctrl-Z.
bool is_space(char letter) { return letter == ' ' || letter == '\t' || letter == '\x1a'; }

bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

// The position after the quote that closes the one at `open`; npos if none does.
std::size_t after_quoted(std::string_view text, std::size_t open) {
  for (std::size_t at = text.find('"', open + 1); at != std::string_view::npos;
       at = text.find('"', at + 2)) {
    if (!text.substr(at + 1).starts_with('"')) return at + 1;
  }
  return std::string_view::npos;
}

struct CsvRow {
  // With its line ending. It is empty if the text stops before the row does.
  std::string_view text;
  // It has only delimiters and spaces, as a spreadsheet saves an empty row.
  bool blank = true;
  bool has_stray_quote = false;
};

CsvRow first_row(std::string_view text, char delimiter) {
  CsvRow row;
  std::size_t at = 0;
  while (at < text.size() && !ends_line(text[at])) {
    // A quote elsewhere in a field, as in 5" nail, is a letter.
    if (text[at] == '"' && (at == 0 || text[at - 1] == delimiter)) {
      const std::size_t after = after_quoted(text, at);
      row.blank = row.blank && after == at + 2 && at > 0;
      at = after;
      row.has_stray_quote |= at < text.size() && text[at] != delimiter && !ends_line(text[at]);
    } else {
      row.blank = row.blank && (text[at] == delimiter || is_space(text[at]));
      ++at;
    }
  }
  if (at < text.size())
    row.text = text.substr(0, at + (text.substr(at).starts_with("\r\n") ? 2 : 1));
  return row;
}

}  // namespace

CsvRows leading_csv_rows(std::string_view text, char delimiter, std::size_t bytes) {
  CsvRows rows;
  while (rows.size < bytes) {
    const CsvRow row = first_row(text.substr(rows.size), delimiter);
    if (row.text.empty()) break;
    if (row.has_stray_quote && !rows.stray_quote) rows.stray_quote = rows.size;
    rows.size += row.text.size();
    rows.has_blank_rows = rows.has_blank_rows || row.blank;
  }
  return rows;
}

std::string without_blank_rows(std::string_view text, char delimiter) {
  std::string kept;
  kept.reserve(text.size());
  for (CsvRow row; !(row = first_row(text, delimiter)).text.empty();) {
    if (!row.blank) kept += row.text;
    text.remove_prefix(row.text.size());
  }
  return kept;
}

}  // namespace stretto
