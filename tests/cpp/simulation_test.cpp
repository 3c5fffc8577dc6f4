#include <gtest/gtest.h>

#include "sim/scenario.h"

namespace stretto::sim {
namespace {

TEST(Simulation, InvariantsHoldUnderEveryKindOfFault) {
  Tally total;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    ASSERT_NO_THROW(total += simulate(random_scenario(seed)).tally)
        << "stretto-sim --seed " << seed;
  }
  for (const std::uint64_t faults :
       {total.clones, total.resizes, total.crashes, total.torn_writes, total.interrupts,
        total.duplicates, total.broken_links, total.killed_workers}) {
    EXPECT_GT(faults, 50);
  }
}

// These seeds set aside a node on which trials run, which few do.
TEST(Simulation, ATrialLeavesABadNodeBeforeItStartsElsewhere) {
  for (const std::uint64_t seed : {17940, 26709, 28712, 30017}) {
    EXPECT_NO_THROW(simulate(random_scenario(seed))) << "stretto-sim --seed " << seed;
  }
}

TEST(Simulation, ASeedRepeatsExactly) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(simulate(random_scenario(seed)).segments, simulate(random_scenario(seed)).segments);
  }
}

}  // namespace
}  // namespace stretto::sim
