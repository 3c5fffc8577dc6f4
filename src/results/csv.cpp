#include "results/csv.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace stretto {
namespace {

void append_text_cell(std::string& out, std::string_view cell) {
  const bool quoted = std::ranges::any_of(
      cell, [](char it) { return it == ',' || it == '"' || it == '\r' || it == '\n'; });
  if (quoted) out += '"';
  // A spreadsheet would take these for the start of a formula.
  if (!cell.empty() && std::string_view("=+-@\t\r").find(cell[0]) != std::string_view::npos)
    out += '\'';
  if (!quoted) {
    out += cell;
    return;
  }
  for (const char letter : cell) out.append(letter == '"' ? 2 : 1, letter);
  out += '"';
}

void append_cell(std::string& out, const Value& value) {
  if (const auto* real = value.as<double>()) {
    append_float(out, *real);
  } else if (const auto* string = value.as<std::string>()) {
    append_text_cell(out, *string);
  } else if (value.number()) {
    out += to_text(value);
  } else if (!value.is_none()) {
    append_text_cell(out, to_text(value));
  }
}

// Takes what comes before the first `separator` that is not inside quotes.
std::string_view take_until(std::string_view& rest, char separator) {
  std::size_t end = 0;
  for (bool quoted = false; end < rest.size() && (quoted || rest[end] != separator); ++end) {
    quoted = quoted != (rest[end] == '"');
  }
  const std::string_view taken = rest.substr(0, end);
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return taken;
}

void append_padded(std::string& out, std::string_view record, std::size_t columns) {
  out += record;
  std::size_t cells = record.empty() || record.ends_with(',') ? 1 : 0;
  for (; !record.empty(); ++cells) take_until(record, ',');
  out.append(columns - std::min(cells, columns), ',');
  out += '\n';
}

}  // namespace

void CsvAppender::resume(std::string_view header, std::size_t rows, bool is_cut) {
  *this = {};
  header = take_until(header, '\n');
  while (rows > 0 && !header.empty()) columns_.emplace_back(take_until(header, ','));
  rows_in_file_ = rows;
  header_is_stale_ = is_cut || columns_.empty();
}

std::size_t CsvAppender::column_for(const std::string& name, std::size_t guess) {
  // A name that equals a cell and has no quotes needed no escaping.
  if (guess < columns_.size() && columns_[guess] == name && !name.starts_with('"')) return guess;
  std::string cell;
  append_text_cell(cell, name);
  if (guess < columns_.size() && columns_[guess] == cell) return guess;
  for (std::size_t at = positions_.size(); at < columns_.size(); ++at)
    positions_.emplace(columns_[at], at);
  if (const auto known = positions_.find(cell); known != positions_.end()) return known->second;
  columns_.push_back(std::move(cell));
  header_is_stale_ = true;
  return columns_.size() - 1;
}

void CsvAppender::add(const FlatItems& row) {
  std::vector<const Value*> cells(columns_.size());
  std::size_t next = 0;
  for (const auto& [name, value] : row) {
    const std::size_t column = column_for(name, next);
    cells.resize(columns_.size());
    cells[column] = value;
    next = column + 1;
  }
  for (const Value* cell : cells) {
    if (cell != nullptr) append_cell(new_rows_, *cell);
    new_rows_ += ',';
  }
  if (!cells.empty()) new_rows_.back() = '\n';
  ++new_row_count_;
}

std::string CsvAppender::take_new_rows() {
  rows_in_file_ += std::exchange(new_row_count_, 0);
  return std::exchange(new_rows_, {});
}

std::string CsvAppender::take_whole(std::string_view contents) {
  std::string whole = join(columns_, ",") + "\n";
  take_until(contents, '\n');
  for (std::size_t row = 0; row < rows_in_file_ && !contents.empty(); ++row) {
    append_padded(whole, take_until(contents, '\n'), columns_.size());
  }
  const std::string added = take_new_rows();
  for (std::string_view rest = added; !rest.empty();)
    append_padded(whole, take_until(rest, '\n'), columns_.size());
  header_is_stale_ = false;
  return whole;
}

}  // namespace stretto
