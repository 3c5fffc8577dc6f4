#include "results/report_comparison.h"

#include <algorithm>
#include <map>
#include <span>

#include "core/text.h"

namespace stretto {

void ReportComparison::add(const Report& report) {
  if (report.sequence > stored_.size()) return;
  ++compared_;
  const FlatItems flat = flatten(report.metrics);
  const std::map<std::string, const Value*> values(flat.begin(), flat.end());
  for (const auto& [name, stored] : flatten(stored_.at(report.sequence - 1).metrics)) {
    if (std::ranges::count(differences_, name, &Difference::metric) > 0) continue;
    const Value value = values.contains(name) ? *values.at(name) : Value();
    // NaN equals NaN only as text.
    if (value == *stored || to_text(value) == to_text(*stored)) {
      same_.insert(name);
    } else {
      same_.erase(name);
      differences_.push_back({name, report.sequence, value, *stored});
    }
  }
}

std::string ReportComparison::text() const {
  constexpr std::size_t kMostNamed = 8;
  if (compared_ == 0) return "";
  const std::string reports = count_of(static_cast<double>(compared_), "report");
  if (differences_.empty()) return format("The same values as in the run, in {}.\n", reports);
  std::string said;
  for (const Difference& it :
       std::span(differences_).first(std::min(differences_.size(), kMostNamed))) {
    append(said, "{} first differs in report {}: it is {}, and was {}.\n", it.metric, it.sequence,
           cut(to_text(it.value), 80), cut(to_text(it.stored), 80));
  }
  if (differences_.size() > kMostNamed)
    append(said, "And {} more differ.\n", differences_.size() - kMostNamed);
  if (!same_.empty()) {
    append(said, "The same as in the run, in {}: {}.\n", reports,
           join_some({same_.begin(), same_.end()}, kMostNamed));
  }
  return said;
}

}  // namespace stretto
