#include "view/findings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"
#include "space/edit.h"
#include "state/ranking.h"

namespace stretto {
namespace {

// These say that trials failed or hung. Others stay true when their trials succeed: a GPU is still
// broken, or was still not used.
constexpr std::array<std::string_view, 4> kFailureCodes = {"same-failure", "failure-region",
                                                           "silent-trial", "ranks-out-of-step"};

// The subject of best-at-bound is "NAME upper BOUND" or "NAME lower BOUND".
bool is_widened(const RunState& run, const std::string& subject) {
  std::vector<std::string> words = split(subject, ' ');
  if (words.size() < 3) return false;
  const auto bound = parse_number(words.back()).value_or(Value()).number();
  const bool is_upper = words[words.size() - 2] == "upper";
  words.resize(words.size() - 2);
  const auto domain = domain_of(run.settings().space, join(words, " "));
  if (!bound || !domain || (domain->kind != SpaceKind::real && domain->kind != SpaceKind::integer))
    return false;
  // The subject has only six digits of the bound.
  const double beyond = is_upper ? domain->upper - *bound : *bound - domain->lower;
  return beyond > 1e-5 * std::abs(*bound);
}

}  // namespace

std::string resolution_of(const RunState& run, const Finding& finding) {
  const auto all_trials = [&](const auto& holds) {
    return !finding.trials.empty() &&
           std::ranges::all_of(finding.trials, [&](TrialId id) { return holds(run.trial(id)); });
  };
  const auto ended_well = [](const Trial& trial) {
    return trial.outcome() == Outcome::completed || trial.outcome() == Outcome::pruned;
  };
  const auto is_released = [](const Trial& trial) { return trial.order != Order::hold; };
  if (std::ranges::count(kFailureCodes, finding.code) > 0 && all_trials(ended_well))
    return "its trials have since succeeded";
  if (finding.code == "trials-held" && all_trials(is_released))
    return "its trials are no longer paused";
  if (finding.code == "best-at-bound" && is_widened(run, finding.subject))
    return "the range has since been widened";
  if (finding.code == "constraints-unmet" && unmet_constraints(run).empty())
    return "a trial has since met the constraints";
  return "";
}

std::string finding_text(const RunState& run, const Finding& finding) {
  if (const std::string resolution = resolution_of(run, finding); !resolution.empty())
    return format("[{}] Resolved: {}. It said: {}\n", finding.code, resolution, finding.evidence);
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
