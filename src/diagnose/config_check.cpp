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

  void on_trial_end(const Trial& trial, Diagnoses& out) override {
    if (results_differ_ || !trial.score || !trial.completed()) return;
    // Many configs reach an accuracy of exactly 1 or an error of 0, and NaN differs from itself.
    results_differ_ =
        *trial.score == std::floor(*trial.score) || *trial.score != score_.value_or(*trial.score);
    score_ = trial.score;
    if (results_differ_ || trials_.size() == kConfigsDuringRun) return;
    for (const TrialId earlier : trials_) {
      if (experiment().trial(earlier).config == trial.config) return;
    }
    trials_.push_back(trial.id);
    if (trials_.size() == kConfigsDuringRun) conclude(out);
  }

  void on_run_end(Diagnoses& out) override {
    if (!results_differ_ && trials_.size() >= kConfigsAtEnd) conclude(out);
  }

 private:
  void conclude(Diagnoses& out) const {
    Finding finding =
        config_ignored(text("{} different configs all gave exactly {}={}.", trials_.size(),
                            experiment().objective().metric, score_.value_or(NAN)));
    finding.trials = trials_;
    out.push_back({finding, {}});
  }

  std::optional<double> score_;
  std::vector<TrialId> trials_;
  bool results_differ_ = false;
};

}  // namespace

std::unique_ptr<Check> make_config_check(const Experiment& experiment) {
  return std::make_unique<ConfigCheck>(experiment);
}

}  // namespace stretto
