// What the journal records. These types are the stored format: see core/codec.h before changing
// them, or any type that they hold, and keep docs/journal.md in step.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/failure.h"
#include "core/report.h"
#include "journal/instructions.h"
#include "journal/settings.h"
#include "place/cluster.h"

namespace stretto {

enum class TrialStatus : std::uint8_t { pending, running, paused, terminated, failed };

// Opens each segment. The newest settings hold.
struct RunStarted {
  Settings settings;
};

struct NodeJoined {
  NodeSpec spec;
};

struct NodeLost {
  NodeId node{};
  std::string cause;
};

// The checkpoint of another trial, from which a new one starts.
struct Origin {
  TrialId source{};
  std::uint32_t checkpoint = 0;
};

struct TrialCreated {
  TrialId trial{};
  Value config;
  Request request;
  // Empty for the default name.
  std::string name;
  // Relative to the run, so that the folder can move.
  std::string directory;
  // It is none of the searcher's own, but a rerun or else the user's oldest open AddInstruction.
  bool is_added = false;
  std::optional<Origin> origin;
  // It runs that trial's config again, with a seed of its own.
  std::optional<TrialId> rerun_of;
};

// A trial that is not running asks for other resources.
struct RequestChanged {
  TrialId trial{};
  Request request;
};

struct AttemptPlaced {
  TrialId trial{};
  Placement placement;
  // No attempt begins: the suspended one wakes, and takes back what it held.
  bool wakes = false;
};

struct Reported {
  TrialId trial{};
  Report report;
};

// A checkpoint that belongs to the trial's last report and was saved after it.
struct CheckpointAdded {
  TrialId trial{};
  std::uint32_t index = 0;
};

struct CheckpointRemoved {
  TrialId trial{};
  std::uint32_t index = 0;
};

// Any change of status but the one to running. It ends the attempt, unless that is `suspended`.
struct StatusChanged {
  TrialId trial{};
  TrialStatus status = TrialStatus::pending;
  StopReason reason = StopReason::none;
  std::optional<Failure> failure;
  // The next attempt starts from nothing, whatever checkpoints there are.
  bool from_scratch = false;
  // The failure is put down to a new size, to which the trial does not go again.
  bool size_failed = false;
  // The attempt's processes wait, and hold nothing. A pending one is promoted, and its node is
  // full.
  bool suspended = false;
};

// A suspended attempt's processes are gone. The trial keeps its status.
struct SuspensionEnded {
  TrialId trial{};
};

// One with an earlier one's code and subject only adds its trials to that.
struct Finding {
  // Stable; docs/findings.md has an entry for each.
  std::string code;
  // A code is shown once for each subject.
  std::string subject;
  std::string evidence;
  std::string fix;
  // Stacks or a traceback.
  std::string details;
  std::vector<TrialId> trials;
};

// Slot-seconds, where a slot is the room that one trial takes.
struct SlotTime {
  double training = 0;
  double overhead = 0;
  double idle_starting = 0;
  double idle_no_work = 0;
  double idle_limit = 0;
  double idle_no_fit = 0;
  double set_up = 0;

  double idle() const { return idle_starting + idle_no_work + idle_limit + idle_no_fit; }
  double total() const { return training + set_up + overhead + idle(); }
};

// What nodes have kept in memory to save time. Sizes are peaks, on the node that had most.
struct MemoryUse {
  std::uint64_t suspended_bytes = 0;
  std::uint64_t suspensions = 0;
  std::uint64_t evictions = 0;
  std::uint64_t cached_bytes = 0;
  // How often a cached function was computed, and how often its result was there.
  std::uint64_t cache_misses = 0;
  std::uint64_t cache_hits = 0;
};

enum class Ending : std::uint8_t {
  completed,
  interrupted,
  time_budget,
  stopper,
  fail_fast,
  same_failure,
  metric_missing,
  storage,
  nodes_lost,
  // The trials cannot work with the scheduler.
  refused,
  // A trainer was started again and loaded no checkpoint, so it belongs in a new run.
  started_afresh,
  // It was to start no more trials, and those that ran have ended. Any that wait stay as they are.
  drained,
};

// The message of a run that its job's time limit has interrupted.
constexpr std::string_view kOutOfTime = "Its job reached the time limit.";

// Closes a segment. Without it, the driver is still running or was killed.
struct RunEnded {
  Ending ending = Ending::completed;
  // What went wrong, for the endings that are errors; or what interrupted the run from outside.
  std::string message;
  SlotTime slot_time;
  MemoryUse memory;
};

// The searcher has no more configs, although num_samples would allow them, or what is left of the
// time budget is needed for reruns. A restore asks again.
struct SearchEnded {};

// A paused trial goes on with a new config, from another trial's checkpoint. That one is not
// copied: it stays until the trial has saved one of its own, or has ended.
struct Cloned {
  TrialId trial{};
  TrialId source{};
  std::uint32_t checkpoint = 0;
  Value config;
};

// Only format 1 has it, and it is read as an Allocated.
struct FormatOneLoan {
  TrialId trial{};
  Resources wanted;
  Placement placement;
};

// How one rank spent its time in one attempt.
struct RankTime {
  double seconds = 0;
  double waited_for_data = 0;
  std::uint64_t rows = 0;
};

struct RanksTimed {
  TrialId trial{};
  std::vector<RankTime> ranks;
};

// A training run is started again with another config.
struct Reconfigured {
  TrialId trial{};
  Value config;
};

// A running trial gives back all that it holds, and takes this instead.
struct Allocated {
  enum class Cause : std::uint8_t {
    // It has been placed and not yet launched, so its processes follow to the new places.
    resize,
    // It starts a trainer, and needs more until the attempt ends. A gang's request is for workers
    // on any nodes, and any other for a part of the trial's own.
    loan,
  };

  TrialId trial{};
  Request request;
  // Empty while it waits for a loan. It holds nothing then, so trials never hold and wait.
  Placement placement;
  // What it last ran with, if that was another size; and why that changes.
  std::optional<Request> former;
  std::string reason;
  // More did not help, so it will not grow again.
  bool for_good = false;
  Cause cause = Cause::resize;
};

// A GPU gets no more trials, or gets them again. Those that hold it keep it until they end.
struct GpuChanged {
  NodeId node{};
  // Its position in the node's gpu_names.
  std::uint32_t gpu = 0;
  bool usable = false;
};

// What a trial that asks for its own parameters has said about itself.
struct TrialDefined {
  // With `pruned` it gives up of its own accord, and with `caught` it fails in a way that the user
  // has allowed for.
  enum class End : std::uint8_t { none, ended, pruned, caught };

  TrialId trial{};
  // It takes the place of the one that the trial was offered.
  Value config;
  // Each is new to the run's space, or takes the place of a narrower one.
  std::vector<DomainChange> domains;
  End end = End::none;
  // It is added to that of the trial's later reports.
  double violation = 0;
  // The front end's own, such as the user's attributes.
  Value notes;
};

using Fact =
    std::variant<RunStarted, NodeJoined, NodeLost, TrialCreated, RequestChanged, AttemptPlaced,
                 Reported, CheckpointAdded, CheckpointRemoved, StatusChanged, Finding, RunEnded,
                 SearchEnded, Cloned, FormatOneLoan, RanksTimed, Reconfigured, Allocated,
                 GpuChanged, Instructed, SuspensionEnded, TrialDefined>;

// The settings as that fact leaves them; none if it changes nothing, or starts a driver.
std::optional<Settings> settings_after(const Fact& fact, const Settings& settings);
bool changes_space(const Fact& fact);

struct Entry {
  // Unix seconds.
  double time = 0;
  Fact fact;
};

}  // namespace stretto
