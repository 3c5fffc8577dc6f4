#pragma once

// The searcher stands beside the engine, since a model fit must not hold reports up. Whoever drives
// the engine owns it, tells it the journal's entries, and answers each Prepare with its suggestion.

#include <memory>

#include "journal/facts.h"
#include "search/searcher.h"

namespace stretto {

SearchTask search_task(const Settings& settings);
std::unique_ptr<Searcher> make_searcher(const Settings& settings);
void tell(Searcher& searcher, const Entry& entry);

}  // namespace stretto
