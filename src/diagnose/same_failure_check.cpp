// A run whose first trials all die in the same way.
#include <algorithm>

#include "core/text.h"
#include "diagnose/check.h"

namespace stretto {
namespace {

constexpr std::size_t kFewestFailures = 5;
constexpr std::size_t kMostFailures = 20;

class SameFailureCheck final : public Check {
 public:
  using Check::Check;

  void on_trial_end(const Trial& trial, NewFindings& out) override {
    const RunState& run = state();
    if (trial.status != TrialStatus::failed || trial.was_caught() ||
        run.count(TrialStatus::terminated) > 0 || run.has_finding("same-failure", "")) {
      return;
    }
    const std::vector<TrialId> streak = first_trials_failing_like(*trial.failure);
    const bool work_is_left =
        run.has_undrawn_trials() || run.count(TrialStatus::failed) < run.trials().size();
    if (streak.size() < kFewestFailures || !work_is_left) return;
    // A search, and above all a grid, may begin with bad values and go on to good ones.
    if (streak.size() < kMostFailures &&
        (contains(run.settings().space, SpaceKind::grid) || share_a_searched_value(streak)))
      return;
    const std::string only_node = only_node_of(streak);
    // The node may be at fault, which trials that still run on others would show.
    if (!only_node.empty() && runs_elsewhere(run.trial(streak.front()).node())) return;
    out.push_back(
        {{.code = "same-failure",
          .evidence = format(
              "The first {} trials all failed in the same way{}, so the run was stopped: {}",
              streak.size(), only_node.empty() ? "" : " on " + only_node, trial.failure->summary()),
          .fix = "Fix the error and run again. To go on with this run instead, use "
                 "Tuner.restore(path, trainable, resume_errored=True).",
          .trials = streak},
         Ending::same_failure});
  }

 private:
  // "First" goes by creation and not by ending: a bad config often fails before a good one reports.
  std::vector<TrialId> first_trials_failing_like(const Failure& failure) const {
    std::vector<TrialId> streak;
    for (const Trial& trial : state().trials()) {
      if (streak.size() == kMostFailures || trial.status != TrialStatus::failed ||
          trial.failure->signature() != failure.signature()) {
        break;
      }
      streak.push_back(trial.id);
    }
    return streak;
  }

  // Empty unless they all ran on the same one of several nodes.
  std::string only_node_of(const std::vector<TrialId>& trials) const {
    const Cluster& cluster = state().cluster();
    const Trial& first = state().trial(trials.front());
    const bool together = cluster.up_count() > 1 && std::ranges::all_of(trials, [&](TrialId id) {
                            const Trial& trial = state().trial(id);
                            return !trial.placement.empty() && trial.node() == first.node();
                          });
    return together ? cluster.spec(first.node()).hostname : "";
  }

  bool runs_elsewhere(NodeId node) const {
    return std::ranges::any_of(state().running(),
                               [&](TrialId id) { return state().trial(id).node() != node; });
  }

  bool share_a_searched_value(const std::vector<TrialId>& trials) const {
    return std::ranges::any_of(state().parameters(), [&](const Parameter& parameter) {
      const Value* first = parameter.in(state().trial(trials.front()).config);
      return first != nullptr && std::ranges::all_of(trials, [&](TrialId id) {
               const Value* value = parameter.in(state().trial(id).config);
               return value != nullptr && *value == *first;
             });
    });
  }
};

}  // namespace

std::unique_ptr<Check> make_same_failure_check(const RunState& run) {
  return std::make_unique<SameFailureCheck>(run);
}

}  // namespace stretto
