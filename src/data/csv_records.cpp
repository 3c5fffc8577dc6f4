#include "data/csv_records.h"

#include <algorithm>

#include "core/error.h"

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

}  // namespace

CsvRecord take_record(std::string_view& rest, char delimiter) {
  CsvRecord record;
  std::size_t at = 0;
  while (at < rest.size() && !ends_line(rest[at])) {
    // A quote elsewhere in a field, as in 5" nail, is a letter.
    if (rest[at] == '"' && (at == 0 || rest[at - 1] == delimiter)) {
      const std::size_t after = after_quoted(rest, at);
      record.unclosed_quote = after == std::string_view::npos;
      record.blank = record.blank && after == at + 2 && at > 0;
      at = std::min(after, rest.size());
    } else {
      record.blank = record.blank && (rest[at] == delimiter || is_space(rest[at]));
      ++at;
    }
  }
  at = std::min(at + (rest.substr(at).starts_with("\r\n") ? 2 : 1), rest.size());
  record.text = rest.substr(0, at);
  rest.remove_prefix(at);
  return record;
}

std::vector<std::string> fields_of(std::string_view record, char delimiter) {
  std::vector<std::string> fields(1);
  for (std::size_t at = 0; at < record.size() && !ends_line(record[at]);) {
    if (record[at] == '"' && (at == 0 || record[at - 1] == delimiter)) {
      const std::size_t after = std::min(after_quoted(record, at), record.size());
      for (++at; at + 1 < after; at += record[at] == '"' ? 2 : 1) fields.back() += record[at];
      at = after;
    } else if (record[at++] == delimiter) {
      fields.emplace_back();
    } else {
      fields.back() += record[at - 1];
    }
  }
  for (std::string& field : fields) {
    field.erase(field.begin(), std::ranges::find_if_not(field, is_space));
    while (!field.empty() && is_space(field.back())) field.pop_back();
  }
  return fields;
}

std::vector<CsvChunk> csv_chunks(std::string_view text, std::size_t start, char delimiter,
                                 std::size_t bytes) {
  std::vector<CsvChunk> chunks;
  for (std::string_view rest = text.substr(start); !rest.empty();) {
    const std::size_t at = text.size() - rest.size();
    const CsvRecord record = take_record(rest, delimiter);
    if (record.unclosed_quote) {
      fail(ErrorKind::invalid, "A quote that opens on line {} is never closed.",
           std::ranges::count(text.substr(0, at), '\n') + 1);
    }
    if (chunks.empty() || at - chunks.back().start >= bytes) chunks.push_back({at});
    chunks.back().stop = at + record.text.size();
    chunks.back().has_blank_rows = chunks.back().has_blank_rows || record.blank;
  }
  return chunks;
}

std::string without_blank_rows(std::string_view text, char delimiter) {
  std::string kept;
  kept.reserve(text.size());
  while (!text.empty()) {
    if (const CsvRecord record = take_record(text, delimiter); !record.blank) kept += record.text;
  }
  return kept;
}

}  // namespace stretto
