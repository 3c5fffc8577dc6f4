#pragma once

#include <memory>
#include <vector>

#include "core/ids.h"

namespace stretto {

// A value for some of the trials, found without a search. References to values stay valid.
template <typename T>
class ByTrial {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }

  // Null if the trial has none.
  T* find(TrialId trial) const {
    return index_of(trial) < values_.size() ? values_[index_of(trial)].get() : nullptr;
  }
  // For at() and erase() the trial must have a value, and for add() it must have none.
  T& at(TrialId trial) { return *values_.at(index_of(trial)); }
  const T& at(TrialId trial) const { return *values_.at(index_of(trial)); }
  void erase(TrialId trial) {
    values_.at(index_of(trial)).reset();
    --size_;
  }
  T& add(TrialId trial, auto&&... members) {
    if (index_of(trial) >= values_.size()) values_.resize(std::size_t{index_of(trial)} + 1);
    ++size_;
    return *(values_[index_of(trial)] =
                 std::make_unique<T>(T{std::forward<decltype(members)>(members)...}));
  }

 private:
  std::vector<std::unique_ptr<T>> values_;
  std::size_t size_ = 0;
};

}  // namespace stretto
