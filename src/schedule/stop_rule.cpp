#include "schedule/stop_rule.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/error.h"

namespace stretto {
namespace {

double standard_deviation(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / count);
}

std::size_t count_at_least(const Spec& spec, std::string_view key, double fallback, double least) {
  const double count = spec.number(key, fallback);
  require(count >= least, "{} must be at least {:g}, not {:g}.", key, least, count);
  return static_cast<std::size_t>(std::min(count, 1e18));
}

class Threshold final : public StopRule {
 public:
  explicit Threshold(const Spec& spec) : metric_(spec.string("metric")) {
    const Value* limit = spec.option("limit");
    const auto number = limit != nullptr ? limit->number() : std::nullopt;
    require(number.has_value(),
            R"(stop["{}"] must be a number. Address a nested metric as "outer/inner".)", metric_);
    limit_ = number.value_or(0);
  }

  bool should_stop(TrialId /*trial*/, const Report& report) override {
    const auto value = report.number(metric_);
    return value && *value >= limit_;
  }

 private:
  std::string metric_;
  double limit_;
};

// Ends the run once any trial is that good.
class Target final : public StopRule {
 public:
  explicit Target(const Spec& spec)
      : objective_{spec.string("metric"), parse_mode(spec.string("mode"))},
        value_(spec.number("value", 0)) {}

  bool should_stop(TrialId /*trial*/, const Report& report) override {
    const auto value = report.number(objective_.metric);
    reached_ = reached_ || (value && objective_.score(*value) >= objective_.score(value_));
    return reached_;
  }
  bool stops_run() const override { return reached_; }

 private:
  Objective objective_;
  double value_;
  bool reached_ = false;
};

class MaxReports final : public StopRule {
 public:
  explicit MaxReports(const Spec& spec) : limit_(count_at_least(spec, "max_iter", 0, 1)) {}

  bool should_stop(TrialId /*trial*/, const Report& report) override {
    return report.sequence >= limit_;
  }

 private:
  std::size_t limit_;
};

class TrialPlateau final : public StopRule {
 public:
  explicit TrialPlateau(const Spec& spec)
      : objective_{spec.string("metric"), parse_mode(spec.string("mode"))},
        deviation_(spec.number("std", 0.01)),
        window_(count_at_least(spec, "num_results", 4, 1)),
        grace_period_(count_at_least(spec, "grace_period", 4, 0)),
        threshold_(spec.number("metric_threshold")) {
    require(!threshold_ || objective_.mode != Mode::unset,
            R"(metric_threshold needs mode="min" or mode="max".)");
  }

  bool should_stop(TrialId trial, const Report& report) override {
    Recent& recent = recent_[trial];
    // A rerun starts a new window: the old one holds superseded results.
    if (report.sequence <= recent.sequence) recent.values.clear();
    recent.sequence = report.sequence;
    const auto value = report.number(objective_.metric);
    if (!value) return false;
    if (recent.values.size() == window_) recent.values.erase(recent.values.begin());
    recent.values.push_back(*value);
    if (report.sequence < grace_period_ || recent.values.size() < window_) return false;
    if (threshold_ && objective_.score(*value) < objective_.score(*threshold_)) return false;
    return standard_deviation(recent.values) < deviation_;
  }

 private:
  struct Recent {
    std::uint64_t sequence = 0;
    std::vector<double> values;
  };

  Objective objective_;
  double deviation_;
  std::size_t window_;
  std::size_t grace_period_;
  std::optional<double> threshold_;
  std::unordered_map<TrialId, Recent> recent_;
};

class RunPlateau final : public StopRule {
 public:
  explicit RunPlateau(const Spec& spec)
      : objective_{spec.string("metric"), parse_mode(spec.string("mode", "min"))},
        deviation_(spec.number("std", 0.001)),
        top_(count_at_least(spec, "top", 10, 2)),
        patience_(count_at_least(spec, "patience", 0, 0)) {
    require(deviation_ > 0, "std must be above 0, not {:g}.", deviation_);
  }

  bool should_stop(TrialId /*trial*/, const Report& report) override {
    const auto value = report.number(objective_.metric);
    if (value && !std::isnan(*value)) {
      const double score = objective_.score(*value);
      best_.insert(std::ranges::upper_bound(best_, score, std::greater{}), score);
      best_.resize(std::min(best_.size(), top_));
      const bool flat = best_.size() == top_ && standard_deviation(best_) <= deviation_;
      flat_results_ = flat ? flat_results_ + 1 : 0;
    }
    return stops_run();
  }

  bool stops_run() const override { return flat_results_ > 0 && flat_results_ >= patience_; }

 private:
  Objective objective_;
  double deviation_;
  std::size_t top_;
  std::size_t patience_;
  std::vector<double> best_;
  std::size_t flat_results_ = 0;
};

}  // namespace

std::unique_ptr<StopRule> make_stop_rule(const Spec& spec) {
  if (spec.name == "threshold") return std::make_unique<Threshold>(spec);
  if (spec.name == "target") return std::make_unique<Target>(spec);
  if (spec.name == "max_reports") return std::make_unique<MaxReports>(spec);
  if (spec.name == "trial_plateau") return std::make_unique<TrialPlateau>(spec);
  require(spec.name == "run_plateau", "There is no stop rule named '{}'.", spec.name);
  return std::make_unique<RunPlateau>(spec);
}

}  // namespace stretto
