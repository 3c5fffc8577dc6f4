#pragma once

#include <compare>
#include <queue>

#include "core/trial_set.h"

namespace stretto {

// A trial's score at a rung. The greater one is better; of equals, the earlier trial.
struct Standing {
  double score = 0;
  TrialId trial{};

  bool operator==(const Standing&) const = default;
  std::partial_ordering operator<=>(const Standing& other) const {
    return score != other.score ? score <=> other.score : other.trial <=> trial;
  }
};

// The trials that wait at a rung. Most never leave, and those that do are mostly the best, so it is
// a heap; any other that leaves is taken out once it has come to the top.
class PausedQueue {
 public:
  bool empty() const { return waiting_.empty(); }
  Standing best() const { return waiting_.top(); }

  void add(Standing standing) {
    if (members_.contains(standing.trial)) return;
    members_.insert(standing.trial);
    waiting_.push(standing);
  }

  // The standing is that with which it was added. Returns whether it was there.
  bool remove(Standing standing) {
    if (!members_.erase(standing.trial)) return false;
    for (left_.push(standing); !left_.empty() && left_.top() == waiting_.top(); left_.pop())
      waiting_.pop();
    return true;
  }

 private:
  TrialSet members_;
  std::priority_queue<Standing> waiting_;
  std::priority_queue<Standing> left_;
};

}  // namespace stretto
