#include "core/text.h"
#include "os/clock.h"
#include "support.h"
#include "worker/set_up_meter.h"

namespace stretto {
namespace {

// The first step takes 4 s more than the second, and `in_script` seconds of it are sampled.
SetUpProfile profile_of_a_slow_start(double in_script) {
  const TemporaryFolder folder;
  Launch launch;
  launch.profiles = true;
  launch.scratch = folder.path + "/scratch";
  SetUpMeter meter(launch);
  meter.on_begin();
  write_file(meter.samples_path(),
             format("{}\t{}\t0\ttrain.py:3\tprepare()\n", steady_now() + in_script, in_script));
  Report report;
  report.steps_since_restore = 1;
  meter.on_step(5, report);
  report.steps_since_restore = 2;
  return meter.on_step(1, report).value_or(SetUpProfile{});
}

TEST(SetUpMeter, NamesTheLineOfASlowStart) {
  const SetUpProfile profile = profile_of_a_slow_start(3);
  EXPECT_DOUBLE_EQ(profile.seconds, 3);
  ASSERT_EQ(profile.lines.size(), 1U);
  EXPECT_EQ(profile.lines[0].place, "train.py:3");
}

TEST(SetUpMeter, DoesNotBlameTheScriptForTimeOutsideIt) {
  EXPECT_DOUBLE_EQ(profile_of_a_slow_start(0.01).seconds, 0.01);
}

}  // namespace
}  // namespace stretto
