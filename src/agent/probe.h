#pragma once

#include <optional>

#include "place/cluster.h"

namespace stretto {

// What the user says a machine has, in place of what is found.
struct Declared {
  std::optional<double> cpus;
  std::optional<double> gpus;
  std::optional<double> memory_bytes;
  NamedQuantities custom;
};

// What this process may use of this machine.
NodeSpec probe_node(const Declared& declared);

}  // namespace stretto
