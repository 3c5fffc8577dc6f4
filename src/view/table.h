#pragma once

#include <string>
#include <vector>

namespace stretto {

// The first row is the header.
using Table = std::vector<std::vector<std::string>>;

// One line a row. Columns that would pass `width` are left out.
std::vector<std::string> table_lines(const Table& table, std::size_t width);
std::string table_html(const Table& table);

std::string escape_html(std::string_view plain);
// Removes the characters that a terminal would act on.
std::string printable(std::string_view plain);

}  // namespace stretto
