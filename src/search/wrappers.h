#pragma once

// Searchers that pass another's suggestions on, under a rule of their own.

#include <memory>
#include <vector>

#include "search/searcher.h"

namespace stretto {

// Runs each config `repeat` times. The inner searcher sees one trial for them, which reports the
// means of their last values. With `set_index`, a config has its number under "__trial_index__".
std::unique_ptr<Searcher> repeated(std::unique_ptr<Searcher> inner, std::size_t repeat,
                                   bool set_index, std::vector<Objective> objectives);

// Suggests `size` trials, and no more until none of them is running.
std::unique_ptr<Searcher> batched(std::unique_ptr<Searcher> inner, std::size_t size);

// Tells the searcher each trial's best value so far, as a sweep file's `bayes` means it. A failed
// trial counts as the "worst", or with its "best" or "latest" value, as `impute` says.
std::unique_ptr<Searcher> by_best_values(std::unique_ptr<Searcher> inner, Objective objective,
                                         std::string impute);

}  // namespace stretto
