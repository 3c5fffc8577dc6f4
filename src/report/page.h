#pragma once

#include <string>

#include "report/page_data.h"

namespace stretto {

// It asks its server for /run and /trial.
std::string live_page();
// It holds its data, and loads nothing.
std::string whole_page(RunView& view);

}  // namespace stretto
