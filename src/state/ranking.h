// Which trials are the best.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "state/run_state.h"

namespace stretto {

// A trial of a higher tier ranks below all of a lower one, whatever its values: a pruned trial's
// are from an earlier epoch than the others', and a failed one's may be what made it fail.
constexpr std::size_t kTiers = 3;
std::size_t tier_of(const Trial& trial);

// Once the run has ended, a trial that has not counts as interrupted.
Outcome outcome_in(const RunState& run, const Trial& trial);
// Every outcome, in order, with how many trials have it.
std::vector<std::pair<Outcome, std::size_t>> count_outcomes(const RunState& run);

// It returns nothing for a trial that is not to be ranked.
using ValueOf = std::function<std::optional<double>(const Trial&)>;

// The `most` best trials, best first. Completed repeats of a config rank by their mean, and among
// themselves by their own values. The finalists' reruns come before all others, in the order of
// state/winner.h. Of equals, the earlier comes first.
std::vector<const Trial*> best_trials(const RunState& run, const Objective& objective,
                                      const ValueOf& value_of, std::size_t most);

// Ranks the trials that meet the constraints by their latest finite value of the run's metric.
std::vector<const Trial*> leaders(const RunState& run, std::size_t most);
// The trial with the run's best report; null if none has a finite value of the run's metric.
const Trial* trial_with_best_report(const RunState& run);

// Says that no trial meets the constraints, and which comes closest; empty if one does.
std::string unmet_constraints(const RunState& run);

}  // namespace stretto
