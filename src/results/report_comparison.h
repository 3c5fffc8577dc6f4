#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/report.h"

namespace stretto {

// Compares the reports of a trial that runs again with those that its run has stored.
class ReportComparison {
 public:
  // The first report at which a metric has another value.
  struct Difference {
    std::string metric;
    std::uint64_t sequence = 0;
    // None if the new report lacks the metric.
    Value value;
    Value stored;
  };

  explicit ReportComparison(std::vector<Report> stored) : stored_(std::move(stored)) {}

  // A metric that the stored report lacks is passed over, since debugging may well add one.
  void add(const Report& report);

  std::uint64_t compared() const { return compared_; }
  const std::vector<Difference>& differences() const { return differences_; }
  // The outcome in sentences; empty if nothing was compared.
  std::string text() const;

 private:
  std::vector<Report> stored_;
  std::uint64_t compared_ = 0;
  std::set<std::string> same_;
  std::vector<Difference> differences_;
};

}  // namespace stretto
