#pragma once

#include <memory>
#include <vector>

#include "search/evidence.h"

namespace stretto {

// The mathematics of a searcher. ModelSearcher does the bookkeeping around it.
class Model {
 public:
  virtual ~Model() = default;

  // Snapped points, the most promising first; the first that is untried is taken. With none, as
  // when there is too little to learn from, the next point of a Sobol sequence is.
  virtual std::vector<Point> propose(const Evidence& evidence, Random& random) = 0;
};

// The encoding must outlive the model. docs/searchers.md has each one's options.
std::unique_ptr<Model> make_tpe(const SearchTask& task, const Encoding& encoding);
std::unique_ptr<Model> make_bohb(const SearchTask& task, const Encoding& encoding);
std::unique_ptr<Model> make_gp(const SearchTask& task, const Encoding& encoding);
std::unique_ptr<Model> make_cma_es(const SearchTask& task, const Encoding& encoding);
std::unique_ptr<Model> make_quantile_trees(const SearchTask& task, const Encoding& encoding);
std::unique_ptr<Model> make_forest(const SearchTask& task, const Encoding& encoding);

// Asks the second model once some trial has been cut short of another's length, and else the first.
std::unique_ptr<Model> by_curves(std::unique_ptr<Model> whole, std::unique_ptr<Model> partial);

// An option that counts something, and must be at least 1.
std::size_t count_option(const Spec& spec, std::string_view key, std::size_t fallback);
// An option that must lie strictly between 0 and 1.
double share_option(const Spec& spec, std::string_view key, double fallback);

// A point near `centre`: some of its coordinates move by about `spread`, or to another category.
Point perturb(const Encoding& encoding, Point centre, double spread, Random& random);

// Points, each with a score of which more is better.
using Candidates = std::vector<std::pair<double, Point>>;
std::vector<Point> best_first(Candidates candidates);

}  // namespace stretto
