#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stretto {

// What the user has said of a CSV file, which is then not guessed.
struct CsvHints {
  std::optional<char> delimiter;
  std::optional<char> decimal;
  // Lines above the header.
  std::optional<std::size_t> skip_rows;
  bool has_header = true;
};

struct CsvDialect {
  char delimiter = ',';
  char decimal = '.';
  // Empty for a file with no records. Without a header, as many empty names as there are fields.
  std::vector<std::string> names;
  std::size_t data_start = 0;
  // Each delimiter of the header is followed by a space.
  bool padded = false;
};

// Works out how a file was saved, from its first records. Where they can be read in two ways, it
// throws an Error of kind `invalid` that names both and the argument that decides.
CsvDialect sniff_csv(std::string_view text, const CsvHints& hints);

}  // namespace stretto
