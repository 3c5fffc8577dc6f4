#include "program/metric_patterns.h"

#include <boost/regex.hpp>

#include "core/error.h"

namespace stretto {

struct MetricPatterns::One {
  boost::regex expression;
  // Empty if its first group is the target.
  std::vector<std::string> names;
};

MetricPatterns::MetricPatterns(const std::vector<std::string>& patterns, std::string target)
    : target_(std::move(target)) {
  for (const std::string& written : patterns) {
    const std::string pattern = replaced(written, "(?P<", "(?<");
    One& one = all_.emplace_back();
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

MetricPatterns::~MetricPatterns() = default;

bool MetricPatterns::empty() const { return all_.empty(); }

std::vector<Pair> MetricPatterns::pairs_in(std::string_view line) const {
  std::vector<Pair> found;
  for (const auto& [expression, names] : all_) {
    boost::cmatch match;
    try {
      if (!boost::regex_search(line.begin(), line.end(), match, expression)) continue;
    } catch (const std::runtime_error&) {
      fail(ErrorKind::invalid,
           "The pattern '{}' takes too long on a line of {} bytes. Simplify it.", expression.str(),
           line.size());
    }
    const auto add = [&](const std::string& name, const std::string& value) {
      const auto number = name == kCheckpointName ? std::nullopt : leading_number(value);
      if (!value.empty())
        found.push_back({name, "", number.value_or(Value(value)), name == target_});
    };
    if (names.empty()) add(target_, match[1]);
    for (const std::string& name : names) add(name, match[name]);
  }
  return found;
}

}  // namespace stretto
