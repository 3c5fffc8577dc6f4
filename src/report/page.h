#pragma once

#include <string>

#include "report/page_data.h"

namespace stretto {

// It asks its server for /run and /trial.
std::string live_page();
// It holds its data, and loads nothing. Of a large run it keeps what fits into 20 MB.
std::string whole_page(RunView& view);
// The same for data that the caller has made, such as a comparison of runs.
std::string page_with(const Value& data);

}  // namespace stretto
