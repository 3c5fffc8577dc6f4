#pragma once

#include <cstddef>
#include <functional>
#include <queue>
#include <vector>

namespace stretto {

// Keeps a growing collection divided into its largest elements and the rest, so that the two at
// the divide, and with them a quantile, cost a logarithm however many trials there are.
template <typename T>
class SplitRanking {
 public:
  std::size_t size() const { return leaders_.size() + rest_.size(); }

  const T& worst_leader() const { return leaders_.top(); }
  const T& best_of_rest() const { return rest_.top(); }
  bool is_leader(const T& element) const { return !leaders_.empty() && element >= leaders_.top(); }

  // Afterwards there are `leader_count` leaders, which may not exceed the new size.
  void add(T element, std::size_t leader_count) {
    leaders_.push(element);
    transfer(leaders_, rest_);
    while (leaders_.size() > leader_count) transfer(leaders_, rest_);
    while (leaders_.size() < leader_count) transfer(rest_, leaders_);
  }

 private:
  static void transfer(auto& from, auto& to) {
    to.push(from.top());
    from.pop();
  }

  std::priority_queue<T, std::vector<T>, std::greater<>> leaders_;
  std::priority_queue<T> rest_;
};

}  // namespace stretto
