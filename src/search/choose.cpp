#include "search/choose.h"

#include "core/text.h"
#include "space/encoding.h"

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

}  // namespace

SearcherChoice choose_searcher(const SearchTask& task) {
  if (contains(task.space, SpaceKind::grid))
    return {"variants", "grid search, since the space has a grid_search"};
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
    return {"sobol", format("a Sobol sequence, since a model needs more than {}",
                            count_of(trials, "trial"))};
  }
  if (objectives > 1) return {"tpe", format("TPE, since there are {} objectives", objectives)};
  SearcherChoice choice = choose_for_whole_trials(encoding, task.num_samples);
  choice.forest_for_partial_curves = task.cuts_trials;
  if (task.cuts_trials) choice.explanation += "; a forest takes over once trials are cut short";
  return choice;
}

}  // namespace stretto
