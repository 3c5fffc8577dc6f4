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
// Whether even a searcher that does not learn must be told.
bool concerns_any_searcher(const Entry& entry);
// Whether the searcher must be made anew, from the new settings and all the entries so far.
bool outdates_searcher(const Entry& entry);

// Asks for a new trial's config.
struct Prepare {
  TrialId trial{};
  Advice advice;
  // For a trial that is none of the searcher's own, there is either the config, or a part of the
  // run's space from which to choose it.
  std::optional<Value> config;
  std::shared_ptr<const Space> within;
};

Suggestion answer_to(const Prepare& prepare, Searcher& searcher, std::uint64_t seed);

}  // namespace stretto
