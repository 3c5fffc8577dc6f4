// What goes into the engine and what comes out. Both are plain data.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "core/random.h"
#include "journal/facts.h"
#include "schedule/forecast.h"
#include "search/feed.h"
#include "wire/messages.h"

namespace stretto {

// ---- Events. NodeJoined, NodeLost, Finding and Instructed are facts as well. ----

struct Received {
  NodeId node{};
  Message message;
};

// These two answer Prepare.
struct Prepared {
  TrialCreated trial;
};
struct NotPrepared {
  NoSuggestion why = NoSuggestion::not_yet;
};

// Answers AskStop.
struct StopAnswer {
  ReportMessage sent;
  bool stop = false;
  // This is what the front end's allocation function has asked for.
  std::optional<Request> wanted;
};

// Answers AskVerdict.
struct VerdictAnswer {
  ReportMessage sent;
  Verdict verdict = Verdict::proceed;
};

// Answers AskChoice. Trials that are neither pending nor paused are passed over.
struct Chosen {
  std::optional<TrialId> to_run;
  std::vector<TrialId> to_stop;
};

// Answers Explore.
struct Explored {
  Cloned clone;
  Request request;
};

// Answers Refit.
struct Forecasted {
  std::shared_ptr<Forecast> forecast;
};

struct StopRun {
  Ending ending = Ending::interrupted;
  std::string message;
};

// A request that no node can hold waits, and is not refused, if one of these could hold it.
struct NodesAwaited {
  std::vector<NodeSpec> known;
  // Nodes of any size may yet come.
  bool any = false;
};

// Follows NodeJoined.
struct GpusOccupied {
  NodeId node{};
  std::vector<OccupiedGpu> gpus;
};

// Answers CommitCheckpoint.
struct CheckpointCommitted {
  AttemptId attempt;
};

// Answers FetchCheckpoint.
struct CheckpointFetched {
  AttemptId attempt;
  bool found = true;
};

// The driver has been suspended or held up, and could neither hear nor answer any trial.
struct DriverStalled {
  double seconds = 0;
};

using Event =
    std::variant<Received, Prepared, NotPrepared, StopAnswer, VerdictAnswer, Chosen, Explored,
                 StopRun, NodeJoined, NodeLost, NodesAwaited, GpusOccupied, CheckpointCommitted,
                 CheckpointFetched, DriverStalled, Finding, Instructed, Forecasted>;

// ---- Commands, to be performed in order. An Entry is to be appended to the journal. ----

// May leave only once every Entry before it has been written.
struct Send {
  NodeId node{};
  Message message;
};

// Make the checkpoint present in the run's folder, if it is only in the store.
struct FetchCheckpoint {
  AttemptId attempt;
  std::string path;
};

// Give the staged checkpoint its final name, so that it survives a power cut.
struct CommitCheckpoint {
  AttemptId attempt;
  std::uint32_t index = 0;
  // For a gang, the ranks whose files make it up.
  std::vector<std::uint32_t> ranks;
};

// There is also Prepare, of search/feed.h. Its config then gets its computed parameters, its
// request and its names.

// Call make_forecast() off the engine's thread.
struct Refit {
  std::shared_ptr<ForecastTask> task;
};

// Ask the front end's stop rule and allocation function about a report.
struct AskStop {
  ReportMessage sent;
};

// Ask the front end's scheduler about a report that no stop rule has stopped, and which trial
// should have a free slot.
struct AskVerdict {
  ReportMessage sent;
};
struct AskChoice {};

// Fit a clone's config off the engine's thread. Then fill in its computed parameters, let the front
// end change it further, and work out its request.
struct Explore {
  Cloned clone;
  std::function<Value(Random&)> fit_config;
  Random random;
};

using Command = std::variant<Entry, Send, FetchCheckpoint, CommitCheckpoint, Prepare, AskStop,
                             AskVerdict, AskChoice, Explore, Refit>;

}  // namespace stretto
