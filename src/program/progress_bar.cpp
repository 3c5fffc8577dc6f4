#include "program/progress_bar.h"

#include <algorithm>
#include <boost/regex.hpp>
#include <cmath>

#include "core/text.h"
#include "core/value.h"

namespace stretto {
namespace {

// No bar is wider, and the expressions are spared long lines.
constexpr std::size_t kMostBarBytes = 4096;

std::string_view view_of(const boost::csub_match& part) { return {part.first, part.second}; }

bool search(std::string_view line, boost::cmatch& match, const boost::regex& expression) {
  return boost::regex_search(line.begin(), line.begin() + std::min(line.size(), kMostBarBytes),
                             match, expression);
}

// tqdm may scale a count, as in 1.2k.
double count_in(std::string_view written) {
  const std::size_t unit =
      written.empty() ? std::string_view::npos : std::string_view("kMGT").find(written.back());
  if (unit != std::string_view::npos) written.remove_suffix(1);
  return parse_number(written).value_or(Value()).number().value_or(0) *
         std::pow(1000, static_cast<double>(unit + 1));
}

BarDrawing drawing_of(std::string_view label, std::string_view count, std::string_view total) {
  static const boost::regex first_word("[[:alpha:]]+");
  static const boost::regex epoch_number(R"(\b[Ee]poch:? \[?(\d{1,9})\b)");
  boost::cmatch match;
  BarDrawing drawing{
      .identity = format("{}/{}", search(label, match, first_word) ? view_of(match[0]) : "", total),
      .count = count_in(count),
      .is_full = count == total,
      .words = std::string(label)};
  if (search(label, match, epoch_number)) drawing.epoch = std::stoll(match[1]);
  return drawing;
}

}  // namespace

std::optional<BarDrawing> bar_in(std::string_view line) {
  // It matches "| 3/9 [00:01<00:02, 3.1it/s" or, without a total, "3it [00:01, 3.1it/s".
  static const boost::regex tqdm_counts(
      R"((?<![\w./])([\d.]++[kMGT]?)(?:/([\w.?]++)|[[:alpha:]]*+) \[\d++:[\d:]++(?:<[\d:?]++)?, )"
      R"(*+[\d.?]++ ?(?:\w*+/s|s/\w++))");
  // Without colours, the empty part of Rich's bar is spaces.
  static const boost::regex rich_counts(
      R"((?:(?<=━|╸|╺) ++| (?=\S++ \d++:\d\d:\d\d •))(\d++)/(\d++|--|\?) )");
  const bool may_be_tqdm = line.find(" [") != std::string_view::npos;
  boost::cmatch match;
  if (may_be_tqdm && search(line, match, tqdm_counts)) {
    std::string_view label = view_of(match.prefix());
    // The percentage is no value of the label.
    if (const std::size_t percent = label.rfind("%|"); percent != std::string_view::npos)
      label = label.substr(0, label.substr(0, percent).find_last_not_of("0123456789") + 1);
    BarDrawing drawing = drawing_of(label, view_of(match[1]), view_of(match[2]));
    const std::string_view after(match[0].second, line.end());
    std::size_t end = 0;
    for (int depth = 1; end < after.size(); ++end) {
      if (after[end] == '[') ++depth;
      if (after[end] == ']' && --depth == 0) break;
    }
    // A bar that is too wide is cut, perhaps within a number.
    const bool is_cut = end == after.size();
    append(drawing.words, " | {}", after.substr(0, is_cut ? after.rfind(',') + 1 : end));
    if (!is_cut) drawing.rest = after.substr(end + 1);
    return drawing;
  }
  const std::size_t mark = std::min(line.find("━"), line.find("•"));
  if (mark == std::string_view::npos || !search(line, match, rich_counts)) return std::nullopt;
  BarDrawing drawing =
      drawing_of(view_of(match.prefix()).substr(0, mark), view_of(match[1]), view_of(match[2]));
  drawing.lags = true;
  append(drawing.words, " | {}", std::string_view(match[0].second, line.end()));
  return drawing;
}

KerasLine keras_line_kind(std::string_view line) {
  static const boost::regex heading(R"(\AEpoch \d++/\d++\z)");
  static const boost::regex keras_bar(
      R"(\A(\d++)/(?:(\d++) (?:━|\[[=>.]++\])|Unknown ).*?(?:ETA: |s/step))");
  boost::cmatch match;
  if (line.starts_with("Epoch ") && search(line, match, heading)) return KerasLine::epoch_heading;
  if (line.empty() || std::isdigit(static_cast<unsigned char>(line[0])) == 0 ||
      !search(line, match, keras_bar))
    return KerasLine::other;
  return view_of(match[1]) == view_of(match[2]) ? KerasLine::full_bar : KerasLine::unfinished_bar;
}

}  // namespace stretto
