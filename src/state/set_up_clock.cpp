#include "state/set_up_clock.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace stretto {

void SetUpClock::on_report(TrialId trial, const Report& report) {
  // A trial can report its own times, and those may be anything.
  if (!std::isfinite(report.seconds_since_restore) || report.step_seconds < 0) return;
  if (index_of(trial) >= latest_.size()) latest_.resize(std::size_t{index_of(trial)} + 1);
  Attempt& attempt = latest_[index_of(trial)];
  all_seconds_ += report.step_seconds;
  if (report.steps_since_restore <= 1) return on_first_report(attempt, report);

  // The mean of the later steps is kept as the difference between the two fields.
  const auto later_steps = static_cast<double>(report.steps_since_restore - 1);
  const double earlier_mean = attempt.first_step - attempt.estimate;
  const double mean = earlier_mean + ((report.step_seconds - earlier_mean) / later_steps);
  const double estimate = attempt.first_step - mean;
  estimated_ += estimate - std::exchange(attempt.estimate, estimate);
  if (report.steps_since_restore > 2) return;
  if (!std::exchange(has_compared_steps_, true)) usual_.reset();
  usual_ = std::midpoint(usual_.value_or(estimate), estimate);
}

void SetUpClock::on_first_report(Attempt& attempt, const Report& report) {
  const SetUpSeen seen = report.set_up.value_or(SetUpSeen{});
  const double cached = std::min(seen.cached, report.step_seconds);
  ++attempts_;
  all_seconds_ += seen.before;
  measured_ += seen.before + cached;
  longest_start_ = std::max(longest_start_, seen.before + report.step_seconds);
  if (seen.loading) ++profiles_;
  if (seen.loading && !has_compared_steps_) usual_ = seen.loading;
  attempt.first_step = report.step_seconds - cached;
  attempt.estimate = std::min(usual_.value_or(0), attempt.first_step);
  estimated_ += attempt.estimate;
}

double SetUpClock::seconds() const {
  return std::min(measured_ + std::max(estimated_, 0.0), all_seconds_);
}

}  // namespace stretto
