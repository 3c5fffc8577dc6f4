#include "search/auto.h"

#include "core/text.h"
#include "search/model_searcher.h"

namespace stretto {
namespace {

// Beyond these, a Gaussian process has too little data for its length scales, or has to leave
// most of the trials out.
constexpr std::size_t kMostAxesForGp = 30;
constexpr std::int64_t kMostTrialsForGp = 1000;
// No model has begun to learn by then.
constexpr std::int64_t kFewTrials = 8;

SearcherChoice choose_for_whole_trials(const Encoding& encoding, std::int64_t trials) {
  const std::string parameters = count_of(static_cast<double>(encoding.width()), "parameter");
  if (encoding.conditional()) return {"tpe", "TPE, since the space is conditional"};
  if (encoding.width() > kMostAxesForGp)
    return {"tpe", format("TPE, since there are {}", parameters)};
  if (trials > kMostTrialsForGp)
    return {"tpe",
            format("TPE, since there are {}", count_of(static_cast<double>(trials), "trial"))};
  return {"gp", format("a Gaussian process, for {} with no branches", parameters)};
}

// Whether the scheduler will cut trials short shows only once they report. So this asks the second
// model once some trial has been cut short of another's length, and the first until then.
class ByCurves final : public Model {
 public:
  ByCurves(std::unique_ptr<Model> whole, std::unique_ptr<Model> partial)
      : whole_(std::move(whole)), partial_(std::move(partial)) {}

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    return (evidence.has_partial_curves() ? partial_ : whole_)->propose(evidence, random);
  }

 private:
  std::unique_ptr<Model> whole_;
  std::unique_ptr<Model> partial_;
};

std::unique_ptr<Searcher> make_chosen_searcher(const SearchTask& task) {
  const SearcherChoice choice = choose_searcher(task);
  const SearcherKind& chosen = Registered<SearcherKind>::find(choice.name);
  if (!choice.forest_for_partial_curves) return chosen.make_for(task);
  return std::make_unique<ModelSearcher>(task, [&](const SearchTask&, const Encoding& encoding) {
    const SearcherKind& forest = Registered<SearcherKind>::find("forest");
    return std::make_unique<ByCurves>(chosen.make_model(chosen.with_defaults(task), encoding),
                                      forest.make_model(forest.with_defaults(task), encoding));
  });
}

SearcherKind describe_auto_search() {
  return {{"auto", {}, "Chooses one of the others from the space and the budget"},
          make_chosen_searcher};
}
const Registered<SearcherKind> auto_search(describe_auto_search);

}  // namespace

SearcherChoice choose_searcher(const SearchTask& task) {
  if (contains(task.space, SpaceKind::grid))
    return {"random", "grid search, since the space has a grid_search"};
  const Encoding encoding(task.space);
  const std::size_t objectives = search_objectives(task).size();
  const auto trials = static_cast<double>(task.num_samples);
  if (objectives == 0)
    return {"sobol", "a Sobol sequence, since without a metric and a mode nothing can be learned"};
  if (trials >= encoding.size()) {
    return {"sobol",
            format("to try every config, since the space has only {:.0f}", encoding.size())};
  }
  if (trials > 0 && task.num_samples <= kFewTrials) {
    return {"sobol", format("an even spread (Sobol), since little can be learned from {}",
                            count_of(trials, "trial"))};
  }
  if (objectives > 1) return {"tpe", format("TPE, since there are {} objectives", objectives)};
  SearcherChoice choice = choose_for_whole_trials(encoding, task.num_samples);
  choice.forest_for_partial_curves = task.cuts_trials;
  if (task.cuts_trials) choice.explanation += "; a forest takes over once trials are cut short";
  return choice;
}

}  // namespace stretto
