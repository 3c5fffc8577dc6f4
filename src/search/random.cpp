// The searchers that learn nothing.
#include "search/model_searcher.h"
#include "space/variants.h"

namespace stretto {
namespace {

class RandomSearcher final : public Searcher {
 public:
  explicit RandomSearcher(const SearchTask& task) : variants_(task.spec, task.space, task.seed) {}

  Suggestion suggest(TrialId trial) override { return variants_.config_of(trial); }

 private:
  Variants variants_;
};

const Registered<SearcherKind> random_search([] {
  return SearcherKind{
      {"random",
       {"grid", "variant_generator"},
       "Each point of the grid, with the other parameters drawn at random",
       {{"constant_grid_search", false, "The points of one pass over the grid share their draws"}}},
      [](const SearchTask& task) -> std::unique_ptr<Searcher> {
        return std::make_unique<RandomSearcher>(task);
      }};
});

const Registered<SearcherKind> sobol_search([] {
  return SearcherKind{{"sobol", {}, "A Sobol sequence, which is more even than random draws"},
                      [](const SearchTask& task) -> std::unique_ptr<Searcher> {
                        return std::make_unique<ModelSearcher>(task, nullptr);
                      }};
});

}  // namespace
}  // namespace stretto
