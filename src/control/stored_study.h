#pragma once

#include <memory>
#include <optional>

#include "engine/policies.h"
#include "journal/writer.h"
#include "os/clock.h"
#include "os/lease.h"
#include "search/searcher.h"

namespace stretto {

// Ask and tell for trials that define their own parameters, with a journal that a driver can carry
// on. It has the folder's lease for as long as it exists.
class StoredStudy {
 public:
  // The settings are those of a new run, or the stored ones as a restore may change them.
  StoredStudy(Settings settings, const std::string& folder);
  StoredStudy(const StoredStudy&) = delete;
  StoredStudy& operator=(const StoredStudy&) = delete;
  ~StoredStudy();

  // Starts the oldest trial that waits, or else a new one; none once a grid is used up. Only with
  // `again` may that be one which an earlier process has left unfinished.
  std::optional<TrialId> ask(bool again);
  // Queues a trial that has these values, whatever ranges it asks for. Unless they are its whole
  // config, the searcher offers the rest.
  TrialId add(const Dict& values, bool is_whole);
  const Value& config(TrialId trial) const { return run().trial(trial).config; }

  void define(TrialDefined said);
  // Returns whether the scheduler would stop the trial.
  bool report(TrialId trial, Value metrics);
  void end(TrialId trial, std::optional<Failure> failure);
  // Marks the run as finished, unless a trial is open. Any other call takes it up again.
  void rest();

 private:
  const RunState& run() const { return policies_.state(); }
  void begin();
  const Trial& running(TrialId trial);
  Value suggest(const std::optional<Dict>& fixed);
  TrialId create(Value config, bool is_added);
  void record(Fact fact);
  void write();

  RunLocation location_;
  Lease lease_;
  Settings settings_;
  Policies policies_{settings_};
  std::unique_ptr<Searcher> searcher_;
  std::unique_ptr<JournalWriter> journal_;
  RunClock clock_;
  // How often each running trial has reported since it began.
  std::unordered_map<TrialId, std::uint64_t> reports_;
  bool has_begun_ = false;
  bool searcher_is_outdated_ = false;
};

}  // namespace stretto
