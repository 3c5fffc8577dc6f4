#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace stretto::sim {

// Virtual time. Actions that are due at the same moment run in the order they were added.
class Timeline {
 public:
  using Action = std::function<void()>;

  double now() const { return now_; }
  // Infinite if nothing is planned.
  double next() const { return planned_.empty() ? HUGE_VAL : planned_.front().time; }

  void at(double time, Action action) {
    if (std::isinf(time)) return;
    planned_.push_back({time, added_++, std::move(action)});
    std::ranges::push_heap(planned_, kLater);
  }
  void after(double seconds, Action action) { at(now_ + seconds, std::move(action)); }

  // `time` may not lie beyond next().
  void advance_to(double time) {
    now_ = std::max(now_, time);
    while (next() <= now_) {
      std::ranges::pop_heap(planned_, kLater);
      const Action action = std::move(planned_.back().action);
      planned_.pop_back();
      action();
    }
  }

  void clear() { planned_.clear(); }

 private:
  struct Planned {
    double time = 0;
    std::uint64_t order = 0;
    Action action;
  };

  static constexpr auto kLater = [](const Planned& left, const Planned& right) {
    return std::pair(left.time, left.order) > std::pair(right.time, right.order);
  };

  double now_ = 0;
  std::uint64_t added_ = 0;
  std::vector<Planned> planned_;
};

}  // namespace stretto::sim
