// The searchers that learn nothing.
#include "search/model_searcher.h"
#include "space/variants.h"

namespace stretto {
namespace {

class RandomSearcher final : public Searcher {
 public:
  explicit RandomSearcher(const SearchTask& task) : variants_(task.spec, task.space, task.seed) {}

  Suggestion suggest(TrialId trial) override {
    return variants_.config_of(TrialId{index_of(trial) - added_});
  }
  void on_added(TrialId /*trial*/, const Value& /*config*/) override { ++added_; }

 private:
  Variants variants_;
  std::uint32_t added_ = 0;
};

SearcherKind describe_random_search() {
  return {
      {"random",
       {"grid", "variant_generator"},
       "Each point of the grid, with the other parameters drawn at random",
       {{"constant_grid_search", false, "The points of one pass over the grid share their draws"}}},
      [](const SearchTask& task) -> std::unique_ptr<Searcher> {
        return std::make_unique<RandomSearcher>(task);
      }};
}
const Registered<SearcherKind> random_search(describe_random_search);

SearcherKind describe_sobol_search() {
  return {{"sobol", {}, "A Sobol sequence, which is more even than random draws"},
          [](const SearchTask& task) -> std::unique_ptr<Searcher> {
            return std::make_unique<ModelSearcher>(task, nullptr);
          }};
}
const Registered<SearcherKind> sobol_search(describe_sobol_search);

}  // namespace
}  // namespace stretto
