#pragma once

#include <optional>

#include "os/fd.h"

namespace stretto {

struct TerminalSize {
  unsigned short rows = 0;
  unsigned short columns = 0;
};

bool is_terminal(int fd);
// None if it is no terminal, or has no size.
std::optional<TerminalSize> terminal_size(int fd);
// Like make_output_pipe(), but they write to a terminal, unless the machine has none left.
FdPair make_output_terminal(TerminalSize size);

}  // namespace stretto
