#include "core/trial_set.h"

#include <bit>

namespace stretto {
namespace {

constexpr std::uint64_t kWordBits = 64;

std::uint64_t mask_of(std::uint64_t bit) { return std::uint64_t{1} << (bit % kWordBits); }

}  // namespace

bool TrialSet::contains(TrialId trial) const {
  const std::uint64_t bit = index_of(trial);
  return bit / kWordBits < levels_[0].size() && (levels_[0][bit / kWordBits] & mask_of(bit)) != 0;
}

void TrialSet::insert(TrialId trial) {
  if (contains(trial)) return;
  ++size_;
  std::uint64_t bit = index_of(trial);
  for (std::vector<std::uint64_t>& words : levels_) {
    if (bit / kWordBits >= words.size()) words.resize((bit / kWordBits) + 1);
    words[bit / kWordBits] |= mask_of(bit);
    bit /= kWordBits;
  }
}

bool TrialSet::erase(TrialId trial) {
  if (!contains(trial)) return false;
  --size_;
  std::uint64_t bit = index_of(trial);
  for (std::vector<std::uint64_t>& words : levels_) {
    words[bit / kWordBits] &= ~mask_of(bit);
    bit /= kWordBits;
    if (words[bit] != 0) break;
  }
  return true;
}

std::uint64_t TrialSet::first_from(std::size_t level, std::uint64_t bit) const {
  const std::vector<std::uint64_t>& words = levels_[level];
  for (std::uint64_t word = bit / kWordBits; word < words.size(); bit = 0) {
    if (const std::uint64_t rest = words[word] & ~(mask_of(bit) - 1); rest != 0)
      return (word * kWordBits) + static_cast<std::uint64_t>(std::countr_zero(rest));
    word = level + 1 < levels_.size() ? first_from(level + 1, word + 1) : word + 1;
  }
  return kNone;
}

}  // namespace stretto
