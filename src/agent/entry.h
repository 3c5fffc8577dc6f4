#pragma once

#include <string>
#include <vector>

namespace stretto {

// All that an agent's program does; it returns the exit status. With no arguments it serves the
// controller on its parent socket. With ADDRESS[,ADDRESS...] PORT [NAME [PYTHON]] it dials one,
// and proves the secret that is the first line of its standard input.
int agent_main(const std::vector<std::string>& arguments);

}  // namespace stretto
