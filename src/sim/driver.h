#pragma once

#include <memory>
#include <vector>

#include "engine/engine.h"
#include "sim/machine.h"
#include "sim/world.h"

namespace stretto::sim {

// Stands for the controller, from its start to its end, and commits in the same order: checkpoints
// are renamed, entries written, messages sent, and last of all checkpoints deleted.
class Driver {
 public:
  // Thrown where the driver is killed.
  struct Crash : std::exception {};

  // Reads what the journal holds so far.
  Driver(World& world, const Settings& settings, ResumeOptions resume);

  void start();
  // Takes in what has come and commits what follows from it.
  void process_events();
  const Engine& engine() const { return engine_; }

 private:
  void replay();
  void tell_searcher(const Entry& entry);
  void join(const NodeSpec& spec);
  void feed(Event event);
  void perform_commands();
  // Gives the engine the answer to slow I/O, at once or after a while.
  void answer(Event event);
  void rename(const CommitCheckpoint& commit);
  void take_suggestion();
  Request request_for(const Value& config) const;
  void commit_batch();
  void write_entries();
  void crash_point(std::string_view where);

  World& world_;
  Engine engine_;
  std::unique_ptr<Searcher> searcher_;
  // A searcher that is made anew learns from these.
  std::vector<Entry> told_;
  // These two are indexed by node. The cluster's own specs lack the GPUs that are not in use.
  std::vector<NodeSpec> specs_;
  std::vector<std::unique_ptr<Machine>> machines_;
  bool keeps_journal_;
  bool segment_exists_ = false;
  std::uint64_t previous_length_ = 0;

  bool preparing_ = false;
  bool exploring_ = false;
  // One has come since the engine last advanced, which the journal does not show.
  bool has_forecast_ = false;
  std::optional<Suggestion> suggestion_;
  std::vector<Entry> unwritten_;
  std::vector<Send> outbox_;
  std::vector<std::string> to_delete_;
};

}  // namespace stretto::sim
