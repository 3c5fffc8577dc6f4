// Different configs that give the very same result.
#include <cmath>

#include "core/text.h"
#include "diagnose/check.h"
#include "diagnose/findings.h"

namespace stretto {
namespace {

constexpr std::size_t kConfigsDuringRun = 8;
constexpr std::size_t kConfigsAtEnd = 4;

class ConfigCheck final : public Check {
 public:
  using Check::Check;

  void on_trial_end(const Trial& trial, NewFindings& out) override {
    if (results_differ_ || !trial.value || !trial.completed()) return;
    // Many configs reach an accuracy of exactly 1 or an error of 0, and NaN differs from itself.
    results_differ_ =
        *trial.value == std::floor(*trial.value) || *trial.value != score_.value_or(*trial.value);
    score_ = trial.value;
    if (results_differ_ || trials_.size() == kConfigsDuringRun) return;
    for (const TrialId earlier : trials_) {
      if (state().trial(earlier).config == trial.config) return;
    }
    trials_.push_back(trial.id);
    if (trials_.size() == kConfigsDuringRun) conclude(out);
  }

  void on_run_end(NewFindings& out) override {
    if (!results_differ_ && trials_.size() >= kConfigsAtEnd) conclude(out);
  }

 private:
  void conclude(NewFindings& out) const {
    Finding finding =
        config_ignored(format("{} different configs all gave exactly {}={}.", trials_.size(),
                              state().objective().metric, score_.value_or(NAN)));
    finding.trials = trials_;
    out.push_back({finding, {}});
  }

  std::optional<double> score_;
  std::vector<TrialId> trials_;
  bool results_differ_ = false;
};

}  // namespace

std::unique_ptr<Check> make_config_check(const RunState& run) {
  return std::make_unique<ConfigCheck>(run);
}

}  // namespace stretto
