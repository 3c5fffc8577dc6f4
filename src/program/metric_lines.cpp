#include "program/metric_lines.h"

#include <algorithm>
#include <boost/regex.hpp>

#include "core/error.h"
#include "core/json.h"

namespace stretto {
namespace {

constexpr std::string_view kCheckpoint = "checkpoint";
// A program may print a table of anything.
constexpr std::size_t kMostPending = 256;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_name(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || byte >= 0x80 ||
         std::string_view("_/.@-").find(letter) != std::string_view::npos;
}

std::string without_colours(std::string_view line) {
  std::string plain;
  for (std::size_t start = 0; (start = line.find("\x1b[")) != std::string_view::npos;) {
    plain += line.substr(0, start);
    line.remove_prefix(
        std::min(line.find_first_not_of("0123456789;?", start + 2), line.size() - 1) + 1);
  }
  return plain.append(line);
}

// A bar is drawn many times a step, and its numbers are no results.
bool is_progress_bar(std::string_view line) {
  return line.find("%|") != std::string_view::npos || line.find("it/s") != std::string_view::npos;
}

// The number at the start, if it is not the start of something else, as in "0,3" or "12:30".
std::optional<Value> leading_number(std::string_view rest) {
  if (rest.starts_with("tensor(")) rest.remove_prefix(rest.find('(') + 1);
  const std::size_t end = std::min(rest.find_first_of(" \t,;|)]}%"), rest.size());
  if (end + 1 < rest.size() && rest[end] == ',' && is_digit(rest[end + 1])) return std::nullopt;
  rest = rest.substr(0, end);
  if (rest.ends_with('.')) rest.remove_suffix(1);
  return parse_number(rest);
}

// name=value and, if `colons`, name: value.
Dict pairs_in(std::string_view line, bool colons) {
  Dict pairs;
  for (std::size_t sign = 0;
       pairs.size() < kMostPending &&
       (sign = line.find_first_of(colons ? "=:" : "=", sign + 1)) != std::string_view::npos;) {
    std::string_view before = line.substr(0, sign);
    while (before.ends_with(' ') || before.ends_with('\'') || before.ends_with('"'))
      before.remove_suffix(1);
    std::size_t start = before.size();
    while (start > 0 && is_in_name(before[start - 1])) --start;
    const std::string name(before.substr(start));
    // "--lr=0.1" is a command line being echoed.
    if (name.empty() || is_digit(name[0]) || name[0] == '-' || name[0] == '.') continue;
    const std::string_view after = trimmed(line.substr(sign + 1, 4096));
    if (name == kCheckpoint && line[sign] == '=') {
      set(pairs, name, std::string(after.substr(0, after.find_first_of(" \t,;"))));
    } else if (auto number = leading_number(after)) {
      set(pairs, name, *std::move(number));
    }
  }
  return pairs;
}

}  // namespace

struct MetricLines::Patterns {
  struct One {
    boost::regex expression;
    // Empty if its first group is the target.
    std::vector<std::string> names;
  };
  std::vector<One> all;
};

MetricLines::MetricLines(const Program& program)
    : target_(program.metric), patterns_(std::make_unique<Patterns>()) {
  for (const std::string& written : program.patterns) {
    const std::string pattern = replaced(written, "(?P<", "(?<");
    Patterns::One& one = patterns_->all.emplace_back();
    try {
      one.expression.assign(pattern);
    } catch (const boost::regex_error& error) {
      fail(ErrorKind::invalid, "The pattern '{}' is malformed: {}", written, error.what());
    }
    const boost::regex named(R"(\(\?<(\w+)>)");
    for (boost::sregex_iterator next(pattern.begin(), pattern.end(), named), end; next != end;
         ++next)
      one.names.push_back((*next)[1]);
    require(
        !one.names.empty() || (one.expression.mark_count() == 1 && !target_.empty()),
        R"(The pattern '{}' must name its metrics, as in 'error is (?<loss>\S+)', or have one group for --metric.)",
        written);
  }
}

MetricLines::~MetricLines() = default;

Dict MetricLines::by_patterns(std::string_view line) const {
  Dict found;
  for (const auto& [expression, names] : patterns_->all) {
    boost::cmatch match;
    try {
      if (!boost::regex_search(line.begin(), line.end(), match, expression)) continue;
    } catch (const std::runtime_error&) {
      fail(ErrorKind::invalid,
           "The pattern '{}' takes too long on a line of {} bytes. Simplify it.", expression.str(),
           line.size());
    }
    const auto add = [&](const std::string& name, const std::string& value) {
      const auto number = name == kCheckpoint ? std::nullopt : leading_number(value);
      if (!value.empty()) set(found, name, number.value_or(Value(value)));
    };
    if (names.empty()) add(target_, match[1]);
    for (const std::string& name : names) add(name, match[name]);
  }
  return found;
}

std::optional<MetricLines::Found> MetricLines::read(std::string_view line) {
  line = trimmed(line);
  // Of a line that is drawn over, only the last state counts.
  const std::string plain = without_colours(line.substr(line.rfind('\r') + 1));
  Dict found;
  if (!patterns_->all.empty()) {
    found = by_patterns(plain);
  } else if (auto json = plain.starts_with('{') ? parse_json(plain) : std::nullopt) {
    found = std::move(*json->as<Dict>());
  } else if (!is_progress_bar(plain)) {
    found = pairs_in(plain, !target_.empty());
  }
  const Value whole(found);
  const bool is_report = target_.empty() ? !found.empty() : whole.find(target_) != nullptr;
  for (auto& [name, value] : found) {
    if (name == Value(std::string(kCheckpoint)) && value.as<std::string>() != nullptr) {
      if (is_report) pending_.checkpoint = to_text(value);
    } else if (is_report || pending_.metrics.size() < kMostPending) {
      set(pending_.metrics, std::move(name), std::move(value));
    }
  }
  return is_report ? std::optional(std::exchange(pending_, {})) : std::nullopt;
}

}  // namespace stretto
