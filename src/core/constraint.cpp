#include "core/constraint.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/value.h"

namespace stretto {

double Constraint::violation(double value) const {
  if (std::isnan(value)) return HUGE_VAL;
  const double excess = is_upper ? value - bound : bound - value;
  if (excess < 0 || (excess == 0 && !is_strict)) return 0;
  return std::max(excess / (bound == 0 ? 1 : std::abs(bound)), 1e-300);
}

Constraint parse_constraint(std::string_view written) {
  const std::size_t sign = std::min(written.find_first_of("<>"), written.size());
  const bool allows_equal = written.substr(sign).find('=') == 1;
  const std::size_t rest = std::min(sign + (allows_equal ? 2 : 1), written.size());
  const std::string metric(trimmed(written.substr(0, sign)));
  const double bound =
      parse_number(trimmed(written.substr(rest))).value_or(Value()).number().value_or(NAN);
  require(!metric.empty() && std::isfinite(bound),
          "The constraint '{}' must be a metric, one of <, <=, > and >=, and a number, as in "
          "'size < 50'.",
          cut(written, 80));
  return {metric, written[sign] == '<', !allows_equal, bound};
}

std::string describe(const Constraint& constraint) {
  return format("{} {}{} {:g}", constraint.metric, constraint.is_upper ? '<' : '>',
                constraint.is_strict ? "" : "=", constraint.bound);
}

}  // namespace stretto
