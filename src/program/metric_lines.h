#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "program/program.h"

namespace stretto {

// Finds reports in what a program prints.
class MetricLines {
 public:
  // Refuses a pattern that is malformed or captures nothing.
  explicit MetricLines(const Program& program);
  ~MetricLines();

  struct Found {
    Dict metrics;
    // What the line has called its checkpoint, if anything.
    std::string checkpoint;
  };

  // Metrics on lines that lack the target go into the next report.
  std::optional<Found> read(std::string_view line);
  // Those that no report has followed.
  Dict take_rest() { return std::exchange(pending_, {}).metrics; }

 private:
  struct Patterns;

  Dict by_patterns(std::string_view line) const;

  std::string target_;
  std::unique_ptr<Patterns> patterns_;
  Found pending_;
};

}  // namespace stretto
