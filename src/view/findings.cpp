#include "view/findings.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace stretto {
namespace {

// The others stay true when their trials succeed: a GPU is still broken, or was still not used.
constexpr std::array<std::string_view, 4> kResolvableCodes = {"same-failure", "failure-region",
                                                              "silent-trial", "ranks-out-of-step"};

}  // namespace

bool is_resolved(const RunState& run, const Finding& finding) {
  const auto ended_well = [&](TrialId id) {
    const Outcome outcome = run.trial(id).outcome();
    return outcome == Outcome::completed || outcome == Outcome::pruned;
  };
  return std::ranges::count(kResolvableCodes, finding.code) > 0 && !finding.trials.empty() &&
         std::ranges::all_of(finding.trials, ended_well);
}

std::string finding_text(const RunState& run, const Finding& finding) {
  if (is_resolved(run, finding)) {
    return format("[{}] Resolved: its trials have since succeeded. It said: {}\n", finding.code,
                  finding.evidence);
  }
  return format("[{}] {}\n{}  Fix: {}\n", finding.code, finding.evidence,
                indent(finding.details, "  "), finding.fix);
}

std::string findings_count_text(const RunState& run) {
  const auto count = std::ssize(run.findings());
  if (count == 0) return "";
  const auto resolved = std::ranges::count_if(
      run.findings(), [&](const Finding& finding) { return is_resolved(run, finding); });
  if (resolved == count) return count_of(static_cast<double>(count), "resolved finding");
  return count_of(static_cast<double>(count), "finding") +
         (resolved > 0 ? format(" ({} resolved)", resolved) : "");
}

}  // namespace stretto
