// A run's settings, and the table from which every front end offers them. To add one, append a
// field to Settings and a row to the table, and add the argument to its Python class.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/constraint.h"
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
// The name under which the settings hold a searcher or a scheduler that the front end runs.
constexpr std::string_view kFrontendAlgorithm = "frontend";

// How a front end writes a setting: TuneConfig(time_budget_s=60), --time-budget 60, or plainly.
enum class Spelling : std::uint8_t { python, command, plain };

// Everything that a restore needs to carry a run on. The journal stores the fields in this order.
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
  Spec searcher{"random"};
  Spec scheduler{"fifo"};
  std::vector<Spec> stop_rules;
  // Empty if the front end works it out for each config.
  Request request;
  std::optional<std::int64_t> max_concurrent;
  std::optional<double> time_budget_s;
  std::optional<double> trial_timeout_s;
  double silence_s = 30;
  std::int64_t max_failures = 0;
  bool fail_fast = false;
  // A target metric that is never reported ends the run, and is not only a finding.
  bool strict_metric = true;
  CheckpointPolicy checkpoints;
  // The front end's own settings, which the core stores and does not read.
  Value frontend;
  // What population based training changes in a config; see schedule/mutation.h.
  Space mutations;
  // A trainer's run has one trial, whose folder is the run's own.
  bool training = false;
  // These are bytes on each node. Unless set, they follow from the node's memory.
  std::optional<double> suspended_memory;
  std::optional<double> cache_memory;
  // The run leaves these alone. Each is HOST:NAME.
  std::vector<std::string> lent_gpus;
  std::vector<Constraint> constraints;
  // How many of the best configs run again at the end, with other seeds.
  std::optional<std::int64_t> rerun_best;
  // Trials ask for their parameters as they run, and the space grows by what they ask for. They
  // also end themselves, so a scheduler's stop is only advice.
  bool defined_by_trials = false;

  // What `stretto run` tunes; null for any other front end.
  const Value* program() const { return frontend.find("program"); }
  // That of the front end which has started the run.
  Spelling spelling() const;
  // What that front end calls a setting.
  std::string name_of(std::string_view id) const;
  // The run's objective, or else its scheduler's. Refuses a part that both set.
  Objective effective_objective() const;
  // How many trials the whole run has, but for those that the user adds; none if it has no end.
  std::optional<std::uint64_t> planned_trials() const;
  // How many of them are reruns, and among how many configs those are shared.
  std::uint64_t planned_reruns() const;
  std::uint64_t finalist_count() const;
  // The first of points_to_evaluate is what the user would have used without tuning.
  bool has_starting_config() const;
};

struct Setting {
  // A count is at least 1, and a time above 0 seconds.
  enum class Type : std::uint8_t { count, whole, real, seconds, bytes, flag, text, mode, seed };
  // What a restore may do to the stored value.
  enum class Change : std::uint8_t { never, freely, upwards };
  using Field = std::variant<std::int64_t*, std::optional<std::int64_t>*, std::uint64_t*, double*,
                             std::optional<double>*, bool*, std::string*, Mode*>;

  // Python's name for it, and the class or function that takes it.
  std::string_view id;
  std::string_view home;
  // The command's name for it, which is also a sweep file's key.
  std::string_view flag;
  Type type;
  std::string_view help;
  // Null for a setting that Settings does not hold as a plain value. Its default is the field's.
  Field (*field)(Settings&) = nullptr;
  Change change = Change::never;
  // -1 stands for no limit.
  bool may_be_unlimited = false;

  Value get(const Settings& settings) const;
  // Both refuse a value of the wrong type or out of range, and the second a forbidden change.
  void set(Settings& settings, const Value& value) const;
  void change_on_restore(Settings& settings, const Value& value) const;
};

template <auto... Members>
Setting::Field field_at(Settings& settings) {
  return &(settings.*....*Members);
}

inline constexpr auto kSettings = [] {
  using enum Setting::Type;
  using enum Setting::Change;
  using S = Settings;
  return std::to_array<Setting>({
      {"metric", "TuneConfig", "metric", text, "The reported value to optimise",
       field_at<&S::objective, &Objective::metric>},
      {"mode", "TuneConfig", "mode", mode, "Whether less or more of the metric is better",
       field_at<&S::objective, &Objective::mode>},
      {"num_samples", "TuneConfig", "samples", count,
       "How many trials to run; with a grid, how many passes over it", field_at<&S::num_samples>,
       upwards, true},
      {"search_alg", "TuneConfig", "search", text, "The searcher, which proposes the configs"},
      {"scheduler", "TuneConfig", "scheduler", text, "The scheduler, which stops poor trials"},
      {"points_to_evaluate", "TuneConfig", "point", text,
       "A config that runs first, such as your current one; it may be partial"},
      {"constraints", "TuneConfig", "constraint", text,
       "A limit on a reported value that the best result must meet, such as 'size < 50'"},
      {"rerun_best", "TuneConfig", "rerun-best", count,
       "Spends the end of the budget on running this many of the best configs with other seeds",
       field_at<&S::rerun_best>, freely},
      {"seed", "TuneConfig", "seed", seed, "Makes the configs and each trial's own seed repeatable",
       field_at<&S::search_seed>},
      {"max_concurrent_trials", "TuneConfig", "max-concurrent", count,
       "The most trials that run at once", field_at<&S::max_concurrent>, freely},
      {"time_budget_s", "TuneConfig", "time-budget", seconds,
       "Ends the run after this long, counted over all its resumes", field_at<&S::time_budget_s>,
       freely},
      {"trial_timeout_s", "TuneConfig", "trial-timeout", seconds,
       "Kills a trial that has run for this long", field_at<&S::trial_timeout_s>, freely},
      {"silence_warning_s", "TuneConfig", "silence-warning", seconds,
       "A trial must report nothing for at least this long before you are warned",
       field_at<&S::silence_s>, freely},
      {"suspended_memory", "TuneConfig", "suspended-memory", bytes,
       "The most memory that the processes of paused trials keep on a node; by default half of "
       "what is free, and 0 keeps none",
       field_at<&S::suspended_memory>, freely},
      {"cache_memory", "TuneConfig", "cache-memory", bytes,
       "The most memory that the results of @stretto.cache take on a node; by default a quarter of "
       "the node's",
       field_at<&S::cache_memory>, freely},
      {"max_failures", "FailureConfig", "retries", whole, "How often a failed trial is run again",
       field_at<&S::max_failures>, freely, true},
      {"fail_fast", "FailureConfig", "fail-fast", flag, "Ends the run at the first failed trial",
       field_at<&S::fail_fast>, freely},
      {"num_to_keep", "CheckpointConfig", "keep-checkpoints", count,
       "How many checkpoints each trial keeps",
       field_at<&S::checkpoints, &CheckpointPolicy::keep_per_trial>, freely},
      {"num_to_keep_in_run", "CheckpointConfig", "keep-in-run", count,
       "How many checkpoints the whole run keeps",
       field_at<&S::checkpoints, &CheckpointPolicy::keep_per_run>, freely},
      {"num_workers", "ScalingConfig", "workers", text,
       "How many processes each trial has: a number, or a range such as 1..8"},
      {"name", "RunConfig", "name", text, "The run's folder; by default it has the date"},
      {"storage_path", "RunConfig", "storage", text,
       "Where that folder goes; by default ~/ray_results"},
      {"address", "stretto.init", "address", text,
       "Where trials run: local, auto, ray, or a Ray cluster's HOST:PORT. Inside a Slurm job, the "
       "whole job is used without it"},
      {"num_cpus", "stretto.init", "total-cpus", real,
       "The machine's CPUs, in place of those found"},
      {"num_gpus", "stretto.init", "total-gpus", real,
       "The machine's GPUs, in place of those found"},
      {"memory", "stretto.init", "total-memory", bytes,
       "The machine's memory, in place of that found"},
      {"resources", "stretto.init", "total-resource", text,
       "The machine's amount of a resource of your own, such as licences"},
      {"node_timeout_s", "stretto.init", "node-timeout", seconds,
       "A node that dies is noticed within this time; by default 10 seconds"},
      {"node_wait_s", "stretto.init", "node-wait", seconds,
       "How long a trial waits for a node that can hold it; by default 10 minutes"},
  });
}();

// Refuses an id that the table lacks.
const Setting& setting_with(std::string_view id);

// Writes each setting that setting_name() has marked in the message as the front end spells it.
std::string spell_settings(std::string_view message, Spelling spelling);

}  // namespace stretto
