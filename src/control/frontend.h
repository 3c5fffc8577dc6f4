// What a front end gives the controller.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "control/uploader.h"
#include "engine/outcome.h"
#include "engine/protocol.h"
#include "fleet/platform.h"
#include "results/trial_folder.h"
#include "search/searcher.h"
#include "view/console.h"

namespace stretto {

// All are optional, and are called on the thread that runs the controller. An exception from one
// ends the run, which can be restored.
struct Hooks {
  // Works out the computed parameters.
  std::function<Value(const Value& config, std::uint64_t seed)> complete_config;
  // For settings that have no request.
  std::function<Request(const Value& config)> request_for;
  std::function<std::string(const TrialCreated& draft)> name_for;
  std::function<std::string(const TrialCreated& draft)> directory_for;
  std::function<bool(TrialId trial, const Report& report)> should_stop;
  // What the trial should have from its next checkpoint on; none for no change.
  std::function<std::optional<Request>(TrialId trial, const Report& report)> allocate;
  // For settings that name kFrontendScheduler. A restore first tells it all that has happened.
  std::function<void(const Entry& entry)> tell_scheduler;
  std::function<Verdict(TrialId trial, const Report& report)> judge;
  std::function<Chosen()> choose;
  // Changes the config of a clone, once it has been mutated.
  std::function<Value(const Value& config, std::uint64_t seed)> explore;
  // Asked several times a second, and after should_stop.
  std::function<std::optional<Ending>()> should_end;
  // Given each batch of entries once it is in the journal. With `observes_first`, the trials that
  // it returns are asked for a checkpoint of the report that they wait in.
  std::function<std::vector<TrialId>(const std::vector<Entry>& entries)> observe;
  std::function<std::string(const Value& config)> pickle_config;
  // In place of the one that the settings name. It is called on a thread of its own.
  std::shared_ptr<Searcher> searcher;
  // In place of agents.
  std::function<std::unique_ptr<Fleet>(FleetHost)> make_fleet;
};

// For an experiment that is kept elsewhere, and whose folder is only a working copy.
struct StoreOptions {
  std::shared_ptr<Store> store;
  // What the user calls the experiment.
  std::string address;
  double period_s = 5;
  // How long an outage is sat out when the run cannot go on, or end, without the store.
  double patience_s = 1800;
};

struct RunOptions {
  // To resume an earlier run than the folder's newest, this is that run's own path.
  std::string folder;
  // Set to carry on that run, and not start another.
  std::optional<ResumeOptions> resume;
  std::shared_ptr<Platform> platform;
  FleetOptions fleet;
  StoreOptions store;
  // The front end has seen that the trainable never reads its argument.
  bool ignores_config = false;
  // Reports are answered only once the front end has observed them.
  bool observes_first = false;
  FileOptions files;
  ConsoleOptions console;
};

}  // namespace stretto
