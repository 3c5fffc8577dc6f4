#include "data/csv_dialect.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "data/csv_records.h"

namespace stretto {
namespace {

constexpr std::size_t kSampleRecords = 2000;
constexpr std::size_t kSampleBytes = std::size_t{4} << 20U;
// For a file of one column.
constexpr char kNoDelimiter = '\x1f';

struct Line {
  std::vector<std::string> fields;
  std::size_t start = 0;
  std::size_t stop = 0;
  bool after_blank = false;
};

// The file, as it is under one delimiter.
struct Reading {
  char delimiter = ',';
  std::vector<Line> lines;
  std::size_t width = 0;
  std::size_t header = 0;
  // The share of lines, from the header on, that have its width.
  double regularity = 0;
};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Whichever way its separators are meant.
bool is_number(std::string_view field) {
  return std::ranges::any_of(field, is_digit) && field[0] != 'e' && field[0] != 'E' &&
         field.find_first_not_of("0123456789.,+-eE") == std::string_view::npos;
}

bool is_missing(std::string_view field) {
  return field.empty() ||
         std::ranges::count(
             std::initializer_list<std::string_view>{"NA", "N/A", "n/a", "NaN", "nan", "null",
                                                     "NULL", "#N/A", "inf", "-inf"},
             field) > 0;
}

// A spreadsheet pads a title with delimiters.
bool is_title(const Line& line, std::size_t width) {
  return line.fields.size() != width ||
         (width > 1 && std::all_of(line.fields.begin() + 1, line.fields.end(),
                                   [](const std::string& it) { return it.empty(); }));
}

Reading read_as(std::string_view text, std::size_t start, char delimiter, bool may_have_title) {
  Reading reading{delimiter};
  std::map<std::size_t, std::size_t> widths;
  bool after_blank = false;
  for (std::string_view rest = text.substr(start); !rest.empty() &&
                                                   reading.lines.size() < kSampleRecords &&
                                                   text.size() - rest.size() < kSampleBytes;) {
    const std::size_t at = text.size() - rest.size();
    const CsvRecord record = take_record(rest, delimiter);
    if (!record.blank) {
      reading.lines.push_back({fields_of(record.text.substr(0, kSampleBytes), delimiter), at,
                               at + record.text.size(), after_blank});
      ++widths[reading.lines.back().fields.size()];
    }
    after_blank = record.blank;
  }
  const std::vector<Line>& lines = reading.lines;
  if (lines.empty()) return reading;
  reading.width = lines[0].fields.size();
  if (may_have_title) {
    // Titles may outnumber the rows of a small file, but are narrower.
    for (const auto& [width, count] : widths) {
      if (count >= widths[reading.width] ||
          (reading.width == 1 && count > 1 && lines.back().fields.size() == width &&
           lines[lines.size() - count].fields.size() == width))
        reading.width = width;
    }
    const auto header =
        std::ranges::find_if(lines, [&](const Line& it) { return !is_title(it, reading.width); });
    if (header != lines.end()) reading.header = static_cast<std::size_t>(header - lines.begin());
  }
  const auto fitting =
      std::count_if(lines.begin() + static_cast<std::ptrdiff_t>(reading.header), lines.end(),
                    [&](const Line& it) { return it.fields.size() == reading.width; });
  reading.regularity =
      static_cast<double>(fitting) / static_cast<double>(lines.size() - reading.header);
  return reading;
}

std::string shown(char delimiter) { return delimiter == '\t' ? "\\t" : std::string(1, delimiter); }

bool has_numbers(const Line& line) {
  return std::ranges::any_of(line.fields, [](const std::string& it) { return is_number(it); });
}

Reading best_reading(std::string_view text, std::size_t start, bool may_have_title) {
  std::vector<Reading> readings;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    Reading reading = read_as(text, start, delimiter, may_have_title);
    if (reading.width > 1) readings.push_back(std::move(reading));
  }
  if (readings.empty()) return read_as(text, start, kNoDelimiter, may_have_title);
  // A file with a few broken rows is still read by its own delimiter, and the parser names them.
  const auto doubt = [](const Reading& it) {
    return std::tuple(it.regularity < 0.9, has_numbers(it.lines[it.header]), it.header,
                      -it.regularity);
  };
  std::ranges::stable_sort(readings, {}, doubt);
  require(
      readings.size() == 1 || doubt(readings[0]) != doubt(readings[1]),
      R"(Its columns could be separated by "{0}" or by "{1}". Pass delimiter="{0}" or delimiter="{1}".)",
      shown(readings[0].delimiter), shown(readings[readings.size() > 1 ? 1 : 0].delimiter));
  return std::move(readings[0]);
}

// Whether the line has words in a column that has only numbers below it, and no number itself.
bool heads_numbers(const Reading& reading, std::size_t index) {
  if (index + 1 >= reading.lines.size()) return false;
  const Line& line = reading.lines[index];
  if (line.fields.size() != reading.width || has_numbers(line)) return false;
  for (std::size_t column = 0; column < reading.width; ++column) {
    std::size_t numbers = 0;
    std::size_t words = 0;
    for (std::size_t below = index + 1; below < reading.lines.size(); ++below) {
      const std::vector<std::string>& fields = reading.lines[below].fields;
      if (column < fields.size() && !is_missing(fields[column]))
        ++(is_number(fields[column]) ? numbers : words);
    }
    if (!is_missing(line.fields[column]) && numbers > 1 && words == 0) return true;
  }
  return false;
}

std::size_t line_number(std::string_view text, const Line& line) {
  return static_cast<std::size_t>(std::ranges::count(text.substr(0, line.start), '\n')) + 1;
}

void settle_header(Reading& reading, std::string_view text) {
  if (heads_numbers(reading, reading.header + 1)) {
    const Line& first = reading.lines[reading.header];
    const Line& second = reading.lines[++reading.header];
    require(second.after_blank,
            "Its header could be line {} or line {}. Pass skip_rows={} or skip_rows={}.",
            line_number(text, first), line_number(text, second), line_number(text, first) - 1,
            line_number(text, second) - 1);
  }
  const Line& header = reading.lines[reading.header];
  if (reading.header > 0 && !header.after_blank && has_numbers(header)) {
    // Taking the line above for a title would turn the first row into names.
    const Line& above = reading.lines[reading.header - 1];
    require(
        above.fields.size() == 1 || above.fields.size() == reading.width,
        "Line {} has {} fields, but the rows below have {}. If it is a title pass skip_rows={}, "
        "and if it is the header pass column_names=[...] as well.",
        line_number(text, above), above.fields.size(), reading.width, line_number(text, above));
  }
  const auto& names = header.fields;
  if (!std::ranges::all_of(names, [](const std::string& it) { return is_number(it); })) return;
  const bool fractions = std::ranges::any_of(
      names, [](const std::string& it) { return it.find_first_of(".,") != std::string::npos; });
  require(!fractions && reading.header == 0,
          "Line {} would be its header, but holds only numbers. Pass column_names=[...] if it has "
          R"(no header, skip_rows={} if that is one, or delimiter=";" if its commas are decimal.)",
          line_number(text, header), line_number(text, header) - 1);
}

bool is_padded(std::string_view line, char delimiter) {
  const auto unpadded = [&](char letter, char next) { return letter == delimiter && next != ' '; };
  return line.find(delimiter) != std::string_view::npos &&
         std::ranges::adjacent_find(line, unpadded) == line.end();
}

enum class Evidence : std::uint8_t { none, could_be_thousands, decimal };

// What a field shows of `mark` as a decimal separator.
Evidence evidence_for(char mark, std::string_view field) {
  const std::size_t at = field.find_last_of(".,");
  if (!is_number(field) || at == std::string_view::npos || field[at] != mark ||
      field.find(mark) != at || field.substr(1, at).find_first_of("+-") != std::string_view::npos)
    return Evidence::none;
  const std::string_view whole = field.substr(0, at).substr(field[0] == '-' ? 1 : 0);
  const bool grouped = field.size() - at == 4 && is_digit(field[at + 2]) && !whole.empty() &&
                       whole.size() <= 3 && whole[0] != '0';
  return grouped ? Evidence::could_be_thousands : Evidence::decimal;
}

char decimal_of(const Reading& reading, std::size_t first_line) {
  std::map<char, std::pair<Evidence, std::string>> strongest = {{'.', {}}, {',', {}}};
  for (std::size_t line = first_line; line < reading.lines.size(); ++line) {
    for (const std::string& field : reading.lines[line].fields) {
      for (auto& [mark, best] : strongest) {
        if (const Evidence found = evidence_for(mark, field); found > best.first)
          best = {found, field};
      }
    }
  }
  const auto& [point, with_point] = strongest['.'];
  const auto& [comma, with_comma] = strongest[','];
  if (comma == Evidence::none || point > comma || (point == comma && reading.delimiter == ','))
    return '.';
  require(point != comma,
          R"(It has numbers written as {} and as {}. Pass decimal="." or decimal=",".)", with_point,
          with_comma);
  require(comma == Evidence::decimal || reading.delimiter == ';',
          R"(In {} the comma could be decimal or mark thousands. Pass decimal="," or decimal=".".)",
          with_comma);
  return ',';
}

}  // namespace

CsvDialect sniff_csv(std::string_view text, const CsvHints& hints) {
  std::string_view rest = text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  std::optional<char> delimiter = hints.delimiter;
  std::size_t to_skip = hints.skip_rows.value_or(0);
  // Excel's own way to name the delimiter.
  if (rest.size() > 5 && rest.starts_with("sep=") && (rest[5] == '\r' || rest[5] == '\n')) {
    delimiter = delimiter.value_or(rest[4]);
    to_skip = std::max<std::size_t>(to_skip, 1);
  }
  for (; to_skip > 0 && !rest.empty(); --to_skip) take_record(rest, kNoDelimiter);
  const std::size_t start = text.size() - rest.size();
  const bool guesses_header = !hints.skip_rows && hints.has_header;
  Reading reading = delimiter ? read_as(text, start, *delimiter, guesses_header)
                              : best_reading(text, start, guesses_header);
  if (reading.lines.empty()) return {.data_start = text.size()};
  if (guesses_header) settle_header(reading, text);
  const Line& first = reading.lines[reading.header];
  return {reading.delimiter,
          hints.decimal ? *hints.decimal
                        : decimal_of(reading, reading.header + (hints.has_header ? 1 : 0)),
          hints.has_header ? first.fields : std::vector<std::string>(first.fields.size()),
          hints.has_header ? first.stop : first.start,
          is_padded(text.substr(first.start, first.stop - first.start), reading.delimiter)};
}

}  // namespace stretto
