#pragma once

#include <future>
#include <memory>
#include <optional>

#include "fleet/platform.h"

namespace stretto {

// Tells when a run must stop because its job is about to end.
class TimeLimit {
 public:
  explicit TimeLimit(std::shared_ptr<const Platform> platform);

  // Gives a warning for the user, once, when the time has come. Before that it asks the platform,
  // on another thread, whether the limit has been raised. It never waits.
  std::optional<std::string> poll(double unix_seconds);
  bool is_reached() const { return is_reached_; }

 private:
  std::shared_ptr<const Platform> platform_;
  BatchJob job_;
  std::future<std::optional<double>> answer_;
  double asked_at_ = 0;
  bool is_reached_ = false;
};

}  // namespace stretto
