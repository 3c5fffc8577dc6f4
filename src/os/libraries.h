#pragma once

#include <string_view>
#include <vector>

namespace stretto {

// The symbol from each loaded library whose file name holds `name_part`. It loads none.
std::vector<void*> find_in_loaded_libraries(std::string_view name_part, const char* symbol);

}  // namespace stretto
