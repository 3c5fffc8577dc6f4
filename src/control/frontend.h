// What a front end gives the controller.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "control/store_sync.h"
#include "engine/outcome.h"
#include "engine/protocol.h"
#include "fleet/platform.h"
#include "results/file_writer.h"
#include "search/searcher.h"
#include "view/console.h"

namespace stretto {

// A scheduler that the user has written. A restore first tells it all that has happened.
class FrontEndScheduler {
 public:
  virtual ~FrontEndScheduler() = default;
  virtual void tell(const Entry& entry) = 0;
  virtual Verdict judge(TrialId trial, const Report& report) = 0;
  virtual Chosen choose() = 0;
};

// The user's own code, as far as a run calls it. As it stands it does nothing. All calls come on
// the thread that runs the controller, and an exception from one ends the run, which can be
// restored.
class FrontEnd {
 public:
  // The calls that cost time on each report are made only on request.
  struct Needs {
    bool review = false;
    bool observe = false;
    // Reports are answered only once it has observed them.
    bool observe_first = false;
  };
  struct Review {
    bool stop = false;
    // What the trial should have from its next checkpoint on.
    std::optional<Request> wanted;
  };
  // Each is empty unless the user has chosen it.
  struct Names {
    std::string name;
    std::string directory;
  };

  virtual ~FrontEnd() = default;

  virtual Needs needs() const { return {}; }
  // Works out the computed parameters. The config of a clone may be changed further.
  virtual void complete(Value& /*config*/, bool /*is_clone*/, Random& /*seeds*/) {}
  // It is called only if the settings have no request.
  virtual std::optional<Request> request_for(const Value& /*config*/) { return std::nullopt; }
  virtual Names names_for(const TrialCreated& /*draft*/) { return {}; }
  // It sees each report before the engine's own stop rules and scheduler do.
  virtual Review review(TrialId /*trial*/, const Report& /*report*/) { return {}; }
  // It is given each batch of entries once that is in the journal. The trials that it returns are
  // asked for a checkpoint of the report that they wait in.
  virtual std::vector<TrialId> observe(const std::vector<Entry>& /*entries*/) { return {}; }
  // It is asked several times a second, and after each review.
  virtual std::optional<Ending> should_end() { return std::nullopt; }
  // It is called only if the settings' scheduler is kFrontendAlgorithm.
  virtual FrontEndScheduler* scheduler() { return nullptr; }
};

struct RunOptions {
  // To resume an earlier run than the folder's newest, this is that run's own path.
  std::string folder;
  // Set to carry on that run, and not start another.
  std::optional<ResumeOptions> resume;
  // What the resume itself asks for, beyond its settings.
  std::optional<SetInstruction> change;
  // As in EngineOptions.
  std::optional<std::uint64_t> most_trials;
  std::shared_ptr<Platform> platform;
  FleetOptions fleet;
  StoreOptions store;
  // The front end has seen that the trainable never reads its argument.
  bool ignores_config = false;
  FileOptions files;
  FileWriter::PickleConfig pickle_config;
  ConsoleOptions console;
  // It takes the place of the one that the settings name, and is called on a thread of its own.
  std::shared_ptr<Searcher> searcher;
};

}  // namespace stretto
