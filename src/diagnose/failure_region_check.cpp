// Failures of one kind that lie together in one parameter's values.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "core/text.h"
#include "diagnose/check.h"

namespace stretto {
namespace {

constexpr std::size_t kFewestRegionFailures = 3;
// How often chance alone may give a finding. A run is looked at several times, hence less there.
constexpr double kChanceAtEnd = 0.03;
constexpr double kChanceDuringRun = 0.002;

struct Region {
  std::string description;
  // Only trials that have ended are counted.
  std::size_t trials_inside = 0;
};

// The chance that `failures` trials, picked at random from `total`, all lie among `inside`.
double chance_of(std::size_t failures, std::size_t inside, std::size_t total) {
  double chance = 1;
  for (std::size_t picked = 0; picked < failures; ++picked) {
    chance *= static_cast<double>(inside - picked) / static_cast<double>(total - picked);
  }
  return chance;
}

std::string adjective_for(const Failure& failure) {
  switch (failure.kind) {
    case FailureKind::host_memory: return "out-of-memory";
    case FailureKind::gpu_memory: return "GPU out-of-memory";
    case FailureKind::timeout: return "timed-out";
    default: return failure.type.empty() ? "failed" : failure.type;
  }
}

class FailureRegionCheck final : public Check {
 public:
  using Check::Check;

  void on_trial_end(const Trial& trial, NewFindings& out) override {
    // Looking costs a pass over all trials, so it is done ever more rarely.
    if (trial.status == TrialStatus::failed && std::has_single_bit(++failures_seen_)) {
      look(kChanceDuringRun, out);
    }
  }

  void on_run_end(NewFindings& out) override {
    if (failures_seen_ > 0) look(kChanceAtEnd, out);
  }

 private:
  using Trials = std::vector<const Trial*>;

  void look(double allowed_chance, NewFindings& out) const {
    Trials ended;
    std::map<std::string, Trials> by_cause;
    for (const Trial& trial : state().trials()) {
      if (trial.is_final()) ended.push_back(&trial);
      if (trial.status == TrialStatus::failed)
        by_cause[trial.failure->signature()].push_back(&trial);
    }
    for (const auto& [cause, failed] : by_cause) {
      if (failed.size() < kFewestRegionFailures) continue;
      const std::vector<Region> regions = regions_around(failed, ended);
      const auto tightest = std::ranges::min_element(regions, {}, &Region::trials_inside);
      if (tightest == regions.end()) continue;
      const double chance = chance_of(failed.size(), tightest->trials_inside, ended.size());
      if (chance * static_cast<double>(state().parameters().size()) > allowed_chance) continue;
      Finding finding{
          .code = "failure-region",
          .subject = cause,
          .evidence = format("All {} {} trials had {}. Of the other {} trials, {} did.",
                             failed.size(), adjective_for(*failed.front()->failure),
                             tightest->description, ended.size() - failed.size(),
                             tightest->trials_inside == failed.size()
                                 ? "none"
                                 : std::to_string(tightest->trials_inside - failed.size())),
          .fix =
              "Take those values out of the space, or give such trials what they lack: "
              "with_resources accepts a function of the config."};
      for (const Trial* trial : failed) finding.trials.push_back(trial->id);
      out.push_back({finding, {}});
    }
  }

  // Finds, for each parameter, the value that all failures share or the ranges that hold them all.
  std::vector<Region> regions_around(const Trials& failed, const Trials& ended) const {
    std::vector<Region> regions;
    for (const Parameter& parameter : state().parameters()) {
      const auto count = [&](const Trials& trials, const auto& inside) {
        return static_cast<std::size_t>(std::ranges::count_if(trials, [&](const Trial* trial) {
          const Value* value = parameter.in(trial->config);
          return value != nullptr && inside(*value);
        }));
      };
      const auto consider = [&](const std::string& description, const auto& inside) {
        if (count(failed, inside) == failed.size())
          regions.push_back({description, count(ended, inside)});
      };
      const Value* first = parameter.in(failed.front()->config);
      if (first == nullptr) continue;
      consider(format("{} {}", parameter.name, brief_text(*first)),
               [&](const Value& value) { return value == *first; });

      const auto number = [](const Value& value) { return value.number().value_or(NAN); };
      double least = number(*first);
      double most = least;
      for (const Trial* trial : failed) {
        const Value* value = parameter.in(trial->config);
        if (value == nullptr) break;
        least = std::min(least, number(*value));
        most = std::max(most, number(*value));
      }
      consider(format("{} of {:.5g} or more", parameter.name, least),
               [&](const Value& value) { return number(value) >= least; });
      consider(format("{} of {:.5g} or less", parameter.name, most),
               [&](const Value& value) { return number(value) <= most; });
    }
    return regions;
  }

  std::size_t failures_seen_ = 0;
};

}  // namespace

std::unique_ptr<Check> make_failure_region_check(const RunState& run) {
  return std::make_unique<FailureRegionCheck>(run);
}

}  // namespace stretto
