#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stretto {

// Finding where a CSV file's records lie. Parsing their values is pyarrow's job.
// The text may be in any encoding that agrees with ASCII.

struct CsvRecord {
  // With its line ending.
  std::string_view text;
  // Nothing but delimiters and spaces, as a spreadsheet saves an empty row.
  bool blank = true;
  bool unclosed_quote = false;
};

// The record that `rest` starts with, which it then no longer does.
CsvRecord take_record(std::string_view& rest, char delimiter);

// Without their quotes and the spaces around them.
std::vector<std::string> fields_of(std::string_view record, char delimiter);

struct CsvChunk {
  std::size_t start = 0;
  std::size_t stop = 0;
  bool has_blank_rows = false;
};

// Cuts the text from `start` on into runs of whole records, of about `bytes` each.
std::vector<CsvChunk> csv_chunks(std::string_view text, std::size_t start, char delimiter,
                                 std::size_t bytes);

std::string without_blank_rows(std::string_view text, char delimiter);

}  // namespace stretto
