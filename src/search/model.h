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

// What a SearcherKind makes a model with. The encoding must outlive the model.
template <typename Own>
std::unique_ptr<Model> model_of(const SearchTask& task, const Encoding& encoding) {
  return std::make_unique<Own>(task, encoding);
}

AlgorithmOption initial_trials_option(Value fallback);
// An option that counts something, and must be at least 1. `fallback` is for one with no default.
std::size_t count_option(const Spec& spec, std::string_view key, std::size_t fallback = 0);
// An option that must lie strictly between 0 and 1.
double share_option(const Spec& spec, std::string_view key);

// A point near `centre`: some of its coordinates move by about `spread`, or to another category.
Point perturb(const Encoding& encoding, Point centre, double spread, Random& random);

// Points, each with a score of which more is better.
using Candidates = std::vector<std::pair<double, Point>>;
std::vector<Point> best_first(Candidates candidates);

}  // namespace stretto
