#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/spec.h"
#include "place/request.h"
#include "space/space.h"

namespace stretto {

struct CheckpointPolicy {
  std::optional<std::int64_t> keep_per_trial;
  std::optional<std::int64_t> keep_per_run;
  // With no metric, a trial keeps its newest and the run its best by the run's objective.
  Objective rank_by;
};

// The trainable of a run that the C++ API has started.
constexpr std::string_view kCallableName = "a C++ callable";

// Everything that a restore needs to carry a run on.
struct Settings {
  std::string name;
  std::string trainable;
  // Starts every trial id, so that runs which share a folder do not collide.
  std::string id_prefix;
  Space space;
  std::int64_t num_samples = 1;
  std::uint64_t search_seed = 0;
  std::uint64_t trial_seed = 0;
  Objective objective;
  Spec searcher;
  Spec scheduler;
  std::vector<Spec> stop_rules;
  // Empty if the front end works it out for each config.
  Request request;
  std::optional<std::int64_t> max_concurrent;
  std::optional<double> time_budget_s;
  std::optional<double> trial_timeout_s;
  // The shortest silence that can be called long.
  double silence_s = 30;
  // -1 for no limit.
  std::int64_t max_failures = 0;
  bool fail_fast = false;
  // A target metric that is never reported ends the run, and is not only a finding.
  bool strict_metric = true;
  CheckpointPolicy checkpoints;
  // The front end's own settings, which the core stores and does not read.
  Value frontend;
  // What population based training changes in a config; see schedule/mutation.h.
  Space mutations;
  // A trainer's run: one trial, whose folder is the experiment's own.
  bool training = false;

  // What `stretto run` tunes; null for any other front end.
  const Value* program() const { return frontend.find("program"); }
};

}  // namespace stretto
