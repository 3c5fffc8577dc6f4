#pragma once

#include <chrono>

namespace stretto {

inline double unix_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline double steady_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Unix time that never jumps, so that a corrected clock cannot time a trial out.
class RunClock {
 public:
  double now() const { return steady_now() + offset_; }

 private:
  double offset_ = unix_now() - steady_now();
};

}  // namespace stretto
