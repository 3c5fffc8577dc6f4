#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "core/ids.h"
#include "core/registry.h"
#include "core/report.h"
#include "space/space.h"

namespace stretto {

// Why a searcher has no config to offer.
enum class NoSuggestion : std::uint8_t { not_yet, never_again };
using Suggestion = std::variant<Value, NoSuggestion>;

// Why a trial has stopped reporting. A restore or a promotion can make it report again.
enum class TrialEnd : std::uint8_t { completed, cut_short, paused, failed };

class CurveModel;

// What a scheduler that forecasts has to say about the next config.
struct Advice {
  std::shared_ptr<const CurveModel> model;
  // The trial is to check the model, so no model should choose it.
  bool wants_random = false;
};

// Proposes configs. It keeps nothing that the journal's facts cannot rebuild: a restore makes the
// same on_ calls again. All calls come from one thread, which need not be the engine's.
class Searcher {
 public:
  virtual ~Searcher() = default;

  // For the trial that is created next. It has been told of every trial before that one.
  virtual Suggestion suggest(TrialId trial) = 0;

  // What it would try in a trial that the user has added, some of whose values are already fixed.
  virtual std::optional<Value> suggest_for_added(TrialId /*trial*/) { return std::nullopt; }

  // If not, it is told only on_added(), and suggest() is quick enough to call between two reports.
  virtual bool learns() const { return false; }
  // It comes before each suggest().
  virtual void on_advice(const Advice& /*advice*/) {}
  // The config has its computed parameters filled in.
  virtual void on_created(TrialId /*trial*/, const Value& /*config*/) {}
  // It takes the place of on_created() for a trial that is none of the searcher's own. Such a trial
  // does not use up a point of a grid or of points_to_evaluate.
  virtual void on_added(TrialId /*trial*/, const Value& /*config*/) {}
  // The trial has taken this config in place of the one that it was offered.
  virtual void on_defined(TrialId /*trial*/, const Value& /*config*/) {}
  // A report supersedes the trial's reports from its own position on.
  virtual void on_report(TrialId /*trial*/, const Report& /*report*/) {}
  virtual void on_ended(TrialId /*trial*/, TrialEnd /*end*/) {}
};

// What a searcher is made from.
struct SearchTask {
  Spec spec;
  Space space;
  // The run's.
  Objective objective;
  std::uint64_t seed = 0;
  std::int64_t num_samples = -1;

  // It has a scheduler that may stop or pause trials.
  bool cuts_trials = false;
};

class Encoding;
class Model;

// A searcher's file defines a constant Registered<SearcherKind>, with one of the two makers.
struct SearcherKind {
  static constexpr std::string_view kNoun = "searcher";
  // Every searcher takes these too.
  static std::vector<AlgorithmOption> common_options();

  Algorithm about;
  std::unique_ptr<Searcher> (*make)(const SearchTask&) = nullptr;
  // A searcher that is only a model sets this; see search/model.h.
  std::unique_ptr<Model> (*make_model)(const SearchTask&, const Encoding&) = nullptr;

  // The task with the defaults of this searcher's options.
  SearchTask with_defaults(SearchTask task) const;
  std::unique_ptr<Searcher> make_for(const SearchTask& task) const;
};

// The spec's "metric" and "mode", which may be lists, filled in from the run's. Empty if no mode
// is set.
std::vector<Objective> search_objectives(const SearchTask& task);

// The spec's "repeat" and "batch" apply to any searcher, and so to a front end's `own`, for which
// the spec has the name "frontend".
std::unique_ptr<Searcher> make_searcher(const SearchTask& task,
                                        std::unique_ptr<Searcher> own = nullptr);

}  // namespace stretto
