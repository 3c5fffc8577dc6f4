#pragma once

#include "bindings/bindings.h"
#include "journal/settings.h"
#include "search/searcher.h"

namespace stretto {

// The run's searcher, if that is written in Python. `adapter` is a python_searcher.Adapter.
// The caller keeps the three objects alive.
std::shared_ptr<Searcher> python_searcher(const Settings& settings, nb::handle adapter,
                                          nb::handle encode, nb::handle decode);

void bind_search(nb::module_& module);

}  // namespace stretto
