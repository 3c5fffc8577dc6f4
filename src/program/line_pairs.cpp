#include "program/line_pairs.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace stretto {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
// Bounds what is read after each sign, so that a long line costs no more than its length.
constexpr std::size_t kMostValueBytes = 320;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_name(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || byte >= 0x80 || std::string_view("_/.@-").find(letter) != kNone;
}

// "--lr=0.1" is a command line being echoed.
bool is_name(std::string_view word) {
  return !word.empty() && !is_digit(word[0]) && word[0] != '-' && word[0] != '.';
}

std::string_view last_word(std::string_view before) {
  std::size_t start = before.size();
  while (start > 0 && is_in_name(before[start - 1])) --start;
  return before.substr(start);
}

// The word that stands one space before a name, unless it is another name's value.
std::string_view word_before(std::string_view before) {
  if (!before.ends_with(' ')) return {};
  before.remove_suffix(1);
  // LightGBM writes "valid_1's auc".
  const std::size_t ending = before.ends_with("'s") ? 2 : 0;
  const std::string_view word = last_word(before.substr(0, before.size() - ending));
  const std::size_t start = before.size() - ending - word.size();
  const bool is_word = !word.empty() && std::isalpha(static_cast<unsigned char>(word[0])) != 0;
  return is_word && !before.substr(0, start).ends_with('=') ? before.substr(start) : "";
}

// The last word of the text that names a split, or else the one that was in force.
std::string_view last_split_in(std::string_view words, std::string_view in_force) {
  while (!words.empty()) {
    const std::string_view word = last_word(words);
    if (!split_named_by(word).empty()) return word;
    words.remove_suffix(std::max<std::size_t>(word.size(), 1));
  }
  return in_force;
}

bool begins_with_word(std::string_view words, std::string_view word) {
  return words.substr(0, words.find_first_of(" '")) == word;
}

bool ends_with_words(std::string_view before, std::string_view words) {
  return !words.empty() && before.ends_with(words) &&
         last_word(before.substr(0, before.size() - words.size())).empty();
}

// Lightning shows the outcome of a test or a validation so, with rules or with spaces alone.
std::string row_as_pair(std::string_view line) {
  if (line.size() > kMostValueBytes || line.find_first_of("=:") != kNone) return {};
  const std::string row = replaced(replaced(std::string(line), "│", "  "), "|", "  ");
  const std::string_view cells = trimmed(row);
  const std::size_t gap = cells.find("  ");
  if (gap == kNone || !parse_number(trimmed(cells.substr(gap)))) return {};
  return format("{}={}", cells.substr(0, gap), trimmed(cells.substr(gap)));
}

}  // namespace

std::string_view split_named_by(std::string_view word) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kSplits = {
      {{"train", "train"},
       {"training", "train"},
       {"val", "val"},
       {"valid", "val"},
       {"validation", "val"},
       {"validating", "val"},
       {"dev", "val"},
       {"eval", "eval"},
       {"evaluation", "eval"},
       {"evaluating", "eval"},
       {"test", "test"},
       {"testing", "test"}}};
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const auto& [spelling, split] : kSplits) {
    if (std::ranges::equal(word, spelling, {}, lower)) return split;
  }
  return {};
}

std::string without_controls(std::string_view line) {
  std::string plain;
  for (std::size_t start = 0; (start = line.find("\x1b[")) != kNone;) {
    plain += line.substr(0, start);
    line.remove_prefix(
        std::min(line.find_first_not_of("0123456789;?", start + 2), line.size() - 1) + 1);
  }
  plain += line;
  std::erase(plain, '\b');
  return plain;
}

std::optional<Value> leading_number(std::string_view rest) {
  // Python prints tensor(0.5, device='cpu'), np.float32(0.5) and array([0.5]).
  if (const std::size_t open = rest.find('('); open != kNone) {
    const std::string_view type = rest.substr(0, open);
    if (last_word(type) == type &&
        (type.ends_with("ensor") || type.ends_with("rray") || type.starts_with("np.")))
      rest.remove_prefix(open + 1);
  }
  if (rest.starts_with('[') || rest.starts_with('\'') || rest.starts_with('"')) {
    const std::size_t end = rest.find(rest[0] == '[' ? ']' : rest[0], 1);
    if (end == kNone) return std::nullopt;
    rest = trimmed(rest.substr(1, end - 1));
    return parse_number(rest.substr(0, rest.size() - (rest.ends_with('%') ? 1 : 0)));
  }
  std::size_t end = std::min(
      {rest.find_first_of(" \t,;|()]}%'\"!"), rest.find("±"), rest.find("│"), rest.size()});
  if (end + 1 < rest.size() && rest[end] == ',' && is_digit(rest[end + 1])) return std::nullopt;
  // XGBoost's cross-validation adds the spread, as in 0.38+0.02.
  for (std::size_t at = 1; at < end; ++at) {
    if (rest[at] == '+' && is_digit(rest[at - 1])) end = at;
  }
  rest = rest.substr(0, end);
  while (rest.ends_with('.')) rest.remove_suffix(1);
  return parse_number(rest);
}

std::vector<Pair> pairs_in(std::string_view line, std::string_view target) {
  const std::string row = target.empty() ? "" : row_as_pair(line);
  if (!row.empty()) line = row;
  std::vector<Pair> pairs;
  std::string_view split;
  std::size_t scanned = 0;
  for (std::size_t sign = 0;
       (sign = line.find_first_of(target.empty() ? "=" : "=:", sign + 1)) != kNone;) {
    std::string_view before = line.substr(0, sign);
    while (before.ends_with(' ') || before.ends_with('\'') || before.ends_with('"'))
      before.remove_suffix(1);
    const bool is_named = ends_with_words(before, target);
    const std::string_view name = is_named ? target : last_word(before);
    if (!is_named && !is_name(name)) continue;
    const std::string_view after = trimmed(line.substr(sign + 1, kMostValueBytes));
    const std::optional<Value> value =
        name == kCheckpointName && line[sign] == '='
            ? std::string(after.substr(0, after.find_first_of(" \t,;")))
            : leading_number(after);
    if (!value) continue;

    before.remove_suffix(name.size());
    // A name of several words may begin with the split.
    const std::size_t until = std::max(before.size() + (name.rfind(' ') + 1), scanned);
    split = last_split_in(line.substr(scanned, until - scanned), split);
    scanned = sign;
    Pair pair{std::string(name), std::string(word_before(before)), *value, is_named};
    if (!split.empty() && !pair.qualifier.ends_with("'s") && pair.qualifier != split &&
        !begins_with_word(name, split)) {
      const std::string apart = format("{} {}", split, pair.full_name());
      if (target == apart || target == format("{} {}", split, name)) {
        pair = {std::string(target), target == apart ? "" : pair.qualifier, *value, true};
      } else {
        pair.qualifier = apart.substr(0, apart.size() - name.size() - 1);
      }
    }
    if (pair.is_target || pairs.size() < kMostPairs) pairs.push_back(std::move(pair));
  }
  return pairs;
}

}  // namespace stretto
