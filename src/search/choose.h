#pragma once

#include <string>

#include "search/searcher.h"

namespace stretto {

struct SearcherChoice {
  std::string name;
  // Completes 'search_alg="auto" chose ...'.
  std::string explanation;
};

// What the searcher named "auto" stands for.
SearcherChoice choose_searcher(const SearchTask& task);

}  // namespace stretto
