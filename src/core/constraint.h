#pragma once

#include <string>
#include <string_view>

namespace stretto {

// A limit on a reported value, which a result must keep to be the best.
struct Constraint {
  std::string metric;
  bool is_upper = true;
  // The bound itself does not meet it.
  bool is_strict = false;
  double bound = 0;

  // 0 if the value meets it, and otherwise how far it is off, as a share of the bound.
  double violation(double value) const;
};

// "size < 50", or the same with <=, > or >=.
Constraint parse_constraint(std::string_view written);
std::string describe(const Constraint& constraint);

}  // namespace stretto
