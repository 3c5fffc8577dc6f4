#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "program/line_pairs.h"

namespace stretto {

struct PrintedReport {
  Dict metrics;
  // What the line has called its checkpoint, if anything.
  std::string checkpoint;
};

// Makes reports of a program's lines of pairs, and keeps values of one name apart.
class ReportBuilder {
 public:
  // With no target, each line is a report.
  explicit ReportBuilder(std::string target) : target_(std::move(target)) {}

  // Pairs on a line that lacks the target go into the next report. Refuses a line that leaves in
  // doubt which value is the target.
  std::optional<PrintedReport> add(std::vector<Pair> line);
  // Whether add() would make a report of the line.
  bool is_report(const std::vector<Pair>& line) const;
  // The metrics that no report has followed.
  Dict take_rest();

 private:
  const Pair* target_in(const std::vector<Pair>& line) const;
  void note_source(const Pair& target);
  [[noreturn]] void refuse(const Pair& one, const Pair& other) const;

  std::string target_;
  std::vector<Pair> pending_;
  // The target has come under its own name, with no word before it.
  bool seen_alone_ = false;
  // The last report's target, and the qualifiers that it had before.
  std::optional<Pair> source_;
  std::set<std::string> earlier_qualifiers_;
};

// A pair such as "best loss: 0.1" looks back, and is no new result.
bool is_running_best(const Pair& pair);

}  // namespace stretto
