#pragma once

#include <string>

#include "search/searcher.h"

namespace stretto {

struct SearcherChoice {
  std::string name;
  // Completes 'search_alg="auto" chose ...'.
  std::string explanation;
  // The forest takes over once the scheduler cuts trials short.
  bool forest_for_partial_curves = false;
};

// What the searcher named "auto" stands for.
SearcherChoice choose_searcher(const SearchTask& task);

}  // namespace stretto
