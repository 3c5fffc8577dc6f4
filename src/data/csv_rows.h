// Finds where the rows of a CSV file end, so that pyarrow can parse each piece of it alone.
// A row counts only once its line ending is there.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stretto {

struct CsvRows {
  std::size_t size = 0;
  bool has_blank_rows = false;
  // The start of the first row in which text follows a closing quote.
  std::optional<std::size_t> stray_quote;
};

// Measures the fewest whole rows at the start of the text that fill `bytes`, or all that it has.
CsvRows leading_csv_rows(std::string_view text, char delimiter, std::size_t bytes);

std::string without_blank_rows(std::string_view text, char delimiter);

}  // namespace stretto
