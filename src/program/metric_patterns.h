#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "program/line_pairs.h"

namespace stretto {

// The user's own regular expressions for lines of metrics.
class MetricPatterns {
 public:
  // Refuses a pattern that is malformed or captures nothing.
  MetricPatterns(const std::vector<std::string>& patterns, std::string target);
  ~MetricPatterns();

  bool empty() const;
  std::vector<Pair> pairs_in(std::string_view line) const;

 private:
  struct One;

  std::string target_;
  std::vector<One> all_;
};

}  // namespace stretto
