#pragma once

#include <functional>

namespace stretto {

// Stays awake for an answer that is expected at once. Waking a CPU that has gone idle takes longer
// than handling a report does, above all in a virtual machine.
class SpinWait {
 public:
  static constexpr double kSeconds = 200e-6;

  SpinWait();

  // Polls for up to kSeconds, and says whether `is_ready` came true. It does not poll where that
  // would compete with other work.
  bool keep(const std::function<bool()>& is_ready);

 private:
  double not_before_ = 0;
};

}  // namespace stretto
