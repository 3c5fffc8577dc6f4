#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/value.h"

namespace stretto {

// Rows for a CSV file whose columns grow: a key that first comes late gets a column too.
class CsvAppender {
 public:
  // Goes on from a file with this header, of which only the first `rows` rows stay. If it has more
  // than those, `is_cut` says so.
  void resume(std::string_view header, std::size_t rows, bool is_cut);
  void add(const FlatItems& row);

  // Whether the file must be written anew, and not appended to.
  bool needs_rewrite() const { return header_is_stale_; }
  std::size_t new_bytes() const { return new_rows_.size(); }
  // The whole file, given what it holds now.
  std::string take_whole(std::string_view contents);
  std::string take_new_rows();

 private:
  std::size_t column_for(const std::string& name, std::size_t guess);

  // As they are written, with any quotes.
  std::vector<std::string> columns_;
  // Made once a name is not where it was in the row before.
  std::unordered_map<std::string, std::size_t> positions_;
  std::string new_rows_;
  std::size_t rows_in_file_ = 0;
  std::size_t new_row_count_ = 0;
  bool header_is_stale_ = true;
};

}  // namespace stretto
