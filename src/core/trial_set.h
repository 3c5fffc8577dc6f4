#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "core/ids.h"

namespace stretto {

// An ordered set of trials. Ids are dense, so it is a tree of bitmaps: a million trials fit in the
// processor's cache, where a search tree would miss it at every level. Iterators survive changes.
class TrialSet {
 public:
  class Iterator {
   public:
    using value_type = TrialId;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const TrialSet* set, std::uint64_t at) : set_(set), at_(at) {}

    TrialId operator*() const { return static_cast<TrialId>(at_); }
    Iterator& operator++() { return *this = {set_, set_->first_from(0, at_ + 1)}; }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const TrialSet* set_ = nullptr;
    std::uint64_t at_ = 0;
  };

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  bool contains(TrialId trial) const;
  void insert(TrialId trial);
  // Returns whether it was there.
  bool erase(TrialId trial);

  std::optional<TrialId> first() const { return empty() ? std::nullopt : std::optional(*begin()); }
  Iterator begin() const { return {this, empty() ? kNone : first_from(0, 0)}; }
  Iterator end() const { return {this, kNone}; }

 private:
  static constexpr std::uint64_t kNone = UINT64_MAX;

  std::uint64_t first_from(std::size_t level, std::uint64_t bit) const;

  // The first has a bit for each trial, and each further one for each word below that is not 0.
  std::array<std::vector<std::uint64_t>, 4> levels_;
  std::size_t size_ = 0;
};

}  // namespace stretto
