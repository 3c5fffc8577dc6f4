// What the controller, the agents and the workers say to each other. An agent passes a worker's
// messages on as they are. Nothing here is stored, so both ends need only be the same release.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/failure.h"
#include "core/report.h"
#include "journal/facts.h"

namespace stretto {

// Descriptors that an agent, and the fork server after it, are started with.
constexpr int kParentSocketFd = 3;
constexpr int kObjectsFd = 4;

// ---- From the controller ----

struct Setup {
  std::string release;
  // Starts the fork server.
  std::vector<std::string> worker_command;
  // NAME=value, on top of the agent's own environment.
  std::vector<std::string> environment;
  // What most trials will ask for. Thread pools are sized for it before forking.
  Resources usual_request;
  // The agent removes this folder when it ends. One on another machine chooses it itself.
  std::string scratch;
  // How many forked workers to keep waiting.
  std::uint32_t spares = 0;
  // As in Settings.
  std::optional<double> suspended_memory;
  std::optional<double> cache_memory;
  // It asks a Python that the driver keeps for the fork server. `worker_command` is the fallback.
  std::vector<std::string> kept_command;
};

// Where an attempt picks up.
struct ResumePoint {
  // Empty for a start from nothing.
  std::string checkpoint_path;
  std::uint64_t sequence = 0;
  double total_seconds = 0;
};

// A process's place in its gang.
struct Rank {
  std::uint32_t index = 0;
  // 0 for a lone process, and for the ranks that one adds.
  std::uint32_t world_size = 0;
  std::uint32_t local_index = 0;
  std::uint32_t local_size = 1;
  std::uint32_t node_index = 0;
  std::uint32_t node_count = 1;
  // That of rank 0's node.
  std::string master_address;
  // All of the gang's GPUs on this node, which collectives need to see.
  std::vector<std::string> visible_gpus;
  // Somewhere in the gang, two ranks have the same GPU.
  bool shares_gpus = false;
  // AddRanks has started it. It shares what rank 0 holds, and its reports are not recorded.
  bool added = false;
};

// Starts one process. Every message below that names an attempt and no rank is for all its ranks.
struct Launch {
  AttemptId attempt;
  std::string trial_id;
  std::string trial_name;
  std::string trial_path;
  Value config;
  Resources request;
  std::vector<std::string> gpu_names;
  std::uint64_t seed = 0;
  // The same for all of a trial's ranks and attempts.
  std::uint64_t trial_seed = 0;
  ResumePoint resume;
  Rank rank;
  bool limits_checkpoints = false;

  // The worker is to find out where its set-up goes, and to send a SetUpProfile.
  bool profiles = false;
  // Where a driver on the same machine takes reports directly; see wire/direct_link.h.
  std::string direct_folder;
  // The agent sets the rest. A folder for the attempt's own use, which may not exist yet.
  std::string scratch;
  // 0 if the user has chosen the thread count.
  std::uint32_t threads = 0;
  // The user has chosen which GPUs trials see.
  bool gpus_chosen = false;
  // An added rank gets rank 0's variables, as NAME=value.
  std::vector<std::string> environment;
  // An agent is there to stop its processes, and to watch their memory.
  bool may_suspend = false;
  // The `scratch` of the gang's first rank on this node.
  std::string gang_scratch;
  // `trial_path` lies in a stand-in for the run's folder.
  bool has_stand_in = false;
};

// Of two suspended trials, the one with less is evicted first.
struct Promise {
  double score = 0;
  std::uint64_t reports = 0;
  auto operator<=>(const Promise&) const = default;
};

struct Reply {
  AttemptId attempt;
  // That of the message which it answers.
  std::uint64_t serial = 0;
  Verdict verdict = Verdict::proceed;
  // The number that the staged checkpoint was given.
  std::optional<std::uint32_t> checkpoint;
  // A trial that saves on request is to send a FinalCheckpoint before it proceeds.
  bool wants_checkpoint = false;
  // It comes with a pause. The trial saves if it would for one, and then waits for Wake.
  std::optional<Promise> suspends;
  // The scheduler would stop a trial that decides that itself.
  bool advises_stop = false;
};

// Ends a suspension: the trial proceeds, or pauses as it would have without one.
struct Wake {
  AttemptId attempt;
  Verdict verdict = Verdict::proceed;
};

// Answers Borrow.
struct Lent {
  AttemptId attempt;
  // What its workers may use of each node.
  std::vector<NodeSpec> parts;
  // Set if there could never be room.
  std::string refusal;
  // Otherwise the only part is of the trial's own node.
  bool needs_agents = false;
  // The agent fills it in.
  double node_timeout_s = 0;
};

// A trial's trainer wants an agent on each lent part. The engine adds each part's name and GPUs.
struct StartAgent {
  AttemptId attempt;
  std::vector<std::string> arguments;
  std::string secret;
  std::vector<std::string> gpu_names;
};

// The trial no longer has its part of this node.
struct EndAgent {
  AttemptId attempt;
};

// A node that lacks the run's folder has only its own ranks' part of a new checkpoint. A rank asks
// for the whole with this, and gets it back once the files are there.
struct FetchWhole {
  AttemptId attempt;
  std::uint32_t checkpoint = 0;
  // The agent fills it in.
  std::string path;
};

// Ranks that have returned are dismissed, and the others killed.
struct Kill {
  AttemptId attempt;
};

struct Inspect {
  AttemptId attempt;
  // Otherwise only a blocked attempt is disturbed for its stacks.
  bool stacks_if_busy = false;
};

// To an idle worker: run the exit handlers and go. To an agent: say that to all, then end.
struct Dismiss {};

// ---- From a worker ----

// Answered by a Reply once it is in the journal.
struct ReportMessage {
  AttemptId attempt;
  // Counts the attempt's ReportMessages and FinalCheckpoints from 1, which exposes a repeat.
  std::uint64_t serial = 0;
  Report report;
  // A checkpoint lies in the attempt's staging folder.
  bool staged = false;
  // The trial has asked for its checkpoint, so it would use one.
  bool loads_checkpoints = false;
  // Once stopped, the trial is given as long as it needs to clean up.
  bool cleans_up = false;
  std::uint32_t rank = 0;
  // A loader that keeps a global batch is part of the way through an epoch.
  bool mid_epoch = false;
  // Rank 0 speaks for a gang whose other ranks do not report.
  bool alone = false;
  // The trial was given a checkpoint to resume from, and is known not to have looked into it.
  bool checkpoint_unread = false;
  // It would wait if it were told to suspend.
  bool offers_suspension = false;
  // The folder that the checkpoint was copied from, after its node's number and a colon; and when
  // the copy began, by that node's clock.
  std::string copied_from;
  double copied_at = 0;
};

// It follows a Reply that suspends, and goes no further than the agent.
struct Waiting {
  AttemptId attempt;
  std::uint64_t serial = 0;
  Promise promise;
  bool has_children = false;
  bool cleans_up = false;
  // Other ranks have gone on, and may wait for this one in a collective.
  bool is_awaited = false;
};

// Where an attempt's set-up has gone. A later one from the same attempt knows better.
struct SetUpProfile {
  struct Line {
    // "train.py:12".
    std::string place;
    std::string source;
    double seconds = 0;
  };

  AttemptId attempt;
  // Without the time in cached functions.
  double seconds = 0;
  // The slowest come first.
  std::vector<Line> lines;
};

// A Python program could not be forked from a warm Python, or lacks some imports there.
struct StartedCold {
  std::string cause;
};

// The staged checkpoint belongs to the last report. Answered by a Reply.
struct FinalCheckpoint {
  AttemptId attempt;
  std::uint64_t serial = 0;
};

// The config in it has only what the trial has asked for, and the domains are all of those.
struct Define {
  AttemptId attempt;
  TrialDefined said;
};

// Where a gang's ranks meet. Rank 0 sends it, and it is passed on to every rank.
struct Rendezvous {
  AttemptId attempt;
  std::uint32_t port = 0;
};

// From every rank, and once all have sent it, to every rank with rank 0's payload.
struct Gather {
  AttemptId attempt;
  std::uint32_t rank = 0;
  std::string payload;
};

// The trial is about to start workers of its own.
struct Borrow {
  AttemptId attempt;
  Request request;
};

// A lone process becomes rank 0 of a gang. Its agent starts the others and tells the controller.
struct AddRanks {
  AttemptId attempt;
  std::uint32_t world_size = 0;
  // What each of the others is launched with, but for its index. It goes no further than the agent.
  std::optional<Launch> launch;
};

// What a rank has done so far. It comes before each report, at the end, and twice a second.
struct RankStats {
  AttemptId attempt;
  std::uint32_t rank = 0;
  RankTime time;
  // Those begun in the default process group.
  std::uint64_t collectives = 0;
  std::uint64_t optimizer_steps = 0;
  bool exchanged_between_steps = false;
  // It has read from something that is split between the ranks.
  bool read_a_shard = false;
  // Equal on ranks that have read the same reports from something that is not.
  std::vector<std::uint64_t> fingerprints;
  // What that was, and the fix for it.
  std::string source;
  bool source_is_loader = false;
};

// The trial's code has returned or raised.
struct Finished {
  std::optional<Failure> failure;
  // Time spent in the trial's own code.
  double busy_seconds = 0;
  bool touched_gpu = false;
  bool reusable = false;
};

// After Finished: the exit handlers have run, and the worker has no descendants and is exiting.
struct Leaving {};

// ---- From an agent ----

struct OccupiedGpu {
  // Each way to name it in CUDA_VISIBLE_DEVICES.
  std::vector<std::string> names;
  double free_bytes = 0;
  double total_bytes = 0;
};

struct AgentReady {
  // Why workers start without their preloaded modules, if they do.
  std::string cold_start_cause;
  // Those that other programs had filled when the agent started.
  std::vector<OccupiedGpu> occupied_gpus;
};

struct AgentFailed {
  std::string cause;
};

// A worker has been given the attempt.
struct Started {
  AttemptId attempt;
  std::int32_t pid = 0;
  std::uint32_t rank = 0;
};

// A rank's code has returned or raised. Its process stays until the gang is killed, so that the
// others meet no broken connection.
struct Returned {
  AttemptId attempt;
  std::uint32_t rank = 0;
  std::optional<Failure> failure;
};

enum class Stream : std::uint8_t { out, err };

struct Output {
  AttemptId attempt;
  Stream stream = Stream::out;
  std::string bytes;
  std::uint32_t rank = 0;
  // The process has printed all that it may, and no more of it follows.
  bool is_last = false;
};

// Sent only when the attempt's processes are gone, or its worker is idle and will be reused.
struct Ended {
  AttemptId attempt;
  // Absent if the trial's code did not get to its end.
  std::optional<double> busy_seconds;
  std::optional<Failure> failure;
  bool touched_gpu = false;
  std::uint32_t rank = 0;
};

// Answers a Reply that suspends, once for each rank. Unless it refuses, the rank uses no CPU.
struct Suspended {
  enum class Refusal : std::uint8_t { none, no_room, holds_gpu };

  AttemptId attempt;
  std::uint64_t serial = 0;
  std::uint32_t rank = 0;
  Refusal refusal = Refusal::none;
};

// After a refusal for lack of room, such a trial would now fit.
struct RoomToSuspend {};

// A suspended attempt's processes are going, and none will proceed. Their Ended follows.
struct Evicted {
  AttemptId attempt;
  // Something other than the agent has killed one.
  bool died = false;
};

// The sizes are those of now, and the counts are of what has happened since the last one.
struct MemoryUsed {
  MemoryUse use;
};

// A result of a cached function does not fit, so each trial computes its own.
struct CacheFull {
  std::string function;
  double bytes = 0;
  double room = 0;
};

// For a while now, the attempt has kept more threads busy than it has CPUs.
struct CpuOversubscribed {
  AttemptId attempt;
  std::uint32_t threads = 0;
};

// Of all the attempt's ranks on one node. The CPUs are those of the busiest.
struct Inspection {
  AttemptId attempt;
  double cpus_used = 0;
  std::string stacks;

  bool blocked() const { return cpus_used < 0.05; }
};

// ---- Between the cache and any process of a trial, on one connection for each call ----

// It is answered by a CacheAnswer once no other process is computing the result.
struct CacheAsk {
  std::string key;
  std::string function;
  std::int32_t pid = 0;
};

// The asker has computed the result. A small one is in `contents`. For a large one it is answered
// with a file to fill, and sends this again as `written`.
struct CacheOffer {
  std::uint64_t bytes = 0;
  std::string contents;
  bool written = false;
};

// With none of these, the asker is to compute the result, or to keep what it has offered.
struct CacheAnswer {
  std::string contents;
  std::string path;
  std::string file_to_fill;
};

// ---- Between a controller and an agent on another machine ----

struct Greeting {
  // The run's folder, and a new file in it. A node that finds that shares the storage.
  std::string folder;
  std::string probe;
  // Silence for this long means that the other side is gone.
  double timeout_s = 0;
};

// Answers Greeting.
struct Hello {
  // What Slurm or Ray calls the node.
  std::string name;
  // What the agent has found there. Its GPUs are those of CUDA_VISIBLE_DEVICES.
  NodeSpec node;
  bool shares_storage = false;
};

// The agent on the driver's machine sends it too.
struct Heartbeat {
  bool fork_server_froze = false;
};

// The node has been warned that the job is about to end.
struct Warned {};

// A part of something that travels because the two sides do not share it.
struct FileChunk {
  enum class Kind : std::uint8_t { removal, folder, file, link, shared_memory };

  // Whose it is; none if it is the whole run's.
  std::optional<AttemptId> owner;
  Kind kind = Kind::file;
  // Relative to the owner's trial folder on the way up, and to the agent's scratch on the way down.
  std::string path;
  std::uint32_t mode = 0;
  std::uint64_t offset = 0;
  std::string bytes;
};

using Message =
    std::variant<Setup, AgentFailed, Launch, Reply, Kill, Inspect, Dismiss, ReportMessage,
                 FinalCheckpoint, Finished, AgentReady, Started, Output, Ended, CpuOversubscribed,
                 Inspection, Leaving, Rendezvous, Borrow, Lent, RankStats, Returned, Greeting,
                 Hello, Heartbeat, Warned, FileChunk, Gather, AddRanks, Wake, Waiting, Suspended,
                 RoomToSuspend, Evicted, MemoryUsed, SetUpProfile, StartedCold, CacheFull, CacheAsk,
                 CacheOffer, CacheAnswer, StartAgent, EndAgent, FetchWhole, Define>;

}  // namespace stretto
