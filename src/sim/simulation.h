// Runs the real engine in virtual time, against made-up trials on made-up machines. Everything
// follows from the Simulation, so a run can be repeated exactly.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/outcome.h"
#include "engine/protocol.h"

namespace stretto::sim {

// What a trial does up to its next report.
struct Step {
  // Infinite for a hang.
  double seconds = 1;
  // A dict.
  Value metrics;
  bool checkpoints = false;
  // Raised after `seconds`, in place of the report.
  std::optional<Failure> failure;
};

struct StepContext {
  AttemptId attempt;
  const Value& config;
  // The position of the report that the step leads to, from 1.
  std::uint64_t sequence;
  // The model, as one number that starts at 0. Checkpoints hold it.
  double& weights;
  const Launch& launch;
};

enum class TrialStyle : std::uint8_t {
  function,
  // It never asks for its checkpoint.
  forgetful_function,
  // It saves whenever it is asked to, and when it is stopped.
  trainable_class,
};

struct Workload {
  // It returns nothing if the trial returns instead of reporting.
  std::function<std::optional<Step>(const StepContext&)> step;
  TrialStyle style = TrialStyle::function;
  // An attempt takes this long before its first step, and the next on top if it loads a checkpoint.
  double start_seconds = 0;
  double resume_seconds = 0;
  // Its processes can wait in report().
  bool suspends = false;
  // It is called only if the settings have no request.
  std::function<Request(const Value& config)> request_for;
};

// Each is the chance of a fault at every point where it could strike.
struct Faults {
  // The driver is killed, at any step of a commit, and the run is restored.
  double crash = 0;
  // Ctrl-C, and a restore.
  double interrupt = 0;
  // A message or a suggestion is held up, or the driver is.
  double delay = 0;
  double duplicate = 0;
  // Links are ordered streams, so a lost message is a lost node. It joins again later.
  double broken_link = 0;
  double killed_worker = 0;
  // A function does not return when it is told to stop or pause.
  double stubborn_worker = 0;
  // An agent has no room for a trial that is to be suspended, or needs the room back later.
  double full_memory = 0;
  // The user sends an instruction. It may come while no driver is running.
  double steering = 0;
  // Crashes, interrupts, broken links, kills and instructions end after this many, so that the run
  // can.
  std::uint32_t most = 0;
  // A lost node joins again after this long.
  double repair_seconds = 0;
};

// A restore of the run once it has ended.
struct Sequel {
  Settings settings;
  ResumeOptions resume;
};

struct Simulation {
  Settings settings;
  std::vector<NodeSpec> nodes;
  Workload workload;
  // In place of the one that the settings name. It is called again for each restore.
  std::function<std::unique_ptr<Searcher>()> make_searcher;
  // Stands for a stop rule of the front end.
  std::function<bool(TrialId, const Report&)> should_stop;
  // Stands for an allocation function; it is asked only if there is a stop rule too.
  std::function<std::optional<Request>()> allocate;
  // Stand for the front end's scheduler, if the settings name that.
  std::function<Verdict(TrialId, const Report&)> judge;
  std::function<Chosen(const RunState&)> choose;
  // Given each entry once it is written. Its time is in virtual seconds from the start.
  std::function<void(const Entry&)> observe;
  std::vector<Sequel> sequels;

  Faults faults;
  std::uint64_t fault_seed = 0;
  // Checks the invariants that sim/referee.h lists, after every event.
  bool checked = false;
  // Given a line for each entry, message and fault.
  std::function<void(std::string_view)> trace;
};

struct Tally {
  // Those that the engine was given.
  std::uint64_t events = 0;
  std::uint64_t clones = 0;
  std::uint64_t resizes = 0;
  std::uint64_t crashes = 0;
  std::uint64_t torn_writes = 0;
  std::uint64_t interrupts = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t broken_links = 0;
  std::uint64_t killed_workers = 0;
  std::uint64_t stubborn_workers = 0;
  std::uint64_t wakes = 0;
  std::uint64_t refusals = 0;
  std::uint64_t evictions = 0;
  // Promotions of suspended trials whose own nodes were full.
  std::uint64_t delayed_wakes = 0;
  // Commits, downloads and fits that took time.
  std::uint64_t late_answers = 0;
  std::uint64_t instructions = 0;
  std::uint64_t added_trials = 0;
  std::uint64_t reruns = 0;
  // Pauses that only made room.
  std::uint64_t requeues = 0;

  Tally& operator+=(const Tally& other);
};

struct Outcome {
  std::shared_ptr<const RunState> run;
  double seconds = 0;
  Tally tally;
  // The journal's segments; empty unless the run was checked or could be restored.
  std::vector<std::string> segments;
};

// Throws an Error of kind `internal` if the run never ends or breaks an invariant.
Outcome simulate(const Simulation& simulation);

// Trials of one CPU each on a node with `slots` of them. Fill in the workload.
Simulation simple_simulation(Space space, std::int64_t num_samples, Objective objective, int slots);
NodeSpec make_node(double cpus, int gpus);

}  // namespace stretto::sim
