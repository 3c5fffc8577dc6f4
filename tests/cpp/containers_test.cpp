#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/random.h"
#include "core/trial_set.h"
#include "schedule/paused_queue.h"

namespace stretto {
namespace {

TEST(TrialSet, BehavesAsAnOrderedSet) {
  for (const std::uint64_t limit : {10U, 200U, 10'000U, 40'000'000U}) {
    Random random(limit);
    TrialSet ours;
    std::set<TrialId> expected;
    for (int step = 0; step < 1000; ++step) {
      const auto trial = static_cast<TrialId>(random.below(limit));
      EXPECT_EQ(ours.contains(trial), expected.contains(trial));
      if (random.chance(0.55)) {
        ours.insert(trial);
        expected.insert(trial);
      } else {
        const auto near = expected.lower_bound(trial);
        const TrialId leaving = near == expected.end() ? trial : *near;
        EXPECT_EQ(ours.erase(leaving), expected.erase(leaving) == 1);
      }
      ASSERT_EQ(ours.size(), expected.size());
      ASSERT_TRUE(std::equal(ours.begin(), ours.end(), expected.begin(), expected.end()));
    }
  }
}

TEST(PausedQueue, GivesTheBestOfThoseThatHaveNotLeft) {
  Random random(0);
  PausedQueue ours;
  std::set<Standing> expected;
  for (int step = 0; step < 5000; ++step) {
    const std::uint64_t number = random.below(12);
    const Standing standing{static_cast<double>(number % 5), static_cast<TrialId>(number)};
    if (random.chance(0.4)) {
      ours.add(standing);
      expected.insert(standing);
    } else {
      EXPECT_EQ(ours.remove(standing), expected.erase(standing) == 1);
    }
    ASSERT_EQ(ours.empty(), expected.empty());
    ASSERT_TRUE(expected.empty() || ours.best() == *expected.rbegin());
  }
}

}  // namespace
}  // namespace stretto
