#include "diagnose/set_up.h"

#include <bit>

#include "core/text.h"

namespace stretto {
namespace {

// Below these, set-up is not worth a change to the script.
constexpr double kLeastSetUpSeconds = 0.2;
constexpr double kLeastSetUpInAll = 5;
constexpr double kLeastSetUpShare = 0.2;

}  // namespace

bool is_worth_profiling(const RunState& run, const Trial& trial) {
  const SetUpClock& clock = run.set_up();
  return clock.longest_start() >= kLeastSetUpSeconds && !run.settings().training &&
         (clock.profiles() < 2 || std::has_single_bit(index_of(trial.id))) &&
         !run.has_finding("slow-set-up", "");
}

std::optional<Finding> SetUpWatch::take_finding() {
  if (!profile_ || profile_->seconds < kLeastSetUpSeconds) return std::nullopt;
  const SetUpClock& clock = run_.set_up();
  const double repeated =
      std::min(profile_->seconds * static_cast<double>(clock.attempts()), clock.seconds());
  if (repeated < kLeastSetUpInAll ||
      repeated < kLeastSetUpShare * (clock.seconds() + clock.training_seconds()))
    return std::nullopt;

  std::vector<std::string> lines;
  for (const SetUpProfile::Line& line : profile_->lines)
    lines.push_back(format("{} at {}: {}", duration_text(line.seconds), line.place, line.source));
  Finding finding{
      .code = "slow-set-up",
      .evidence = format("{:.0f}% of the trials' time so far is set-up: about {} at each start, "
                         "before any training.",
                         100 * clock.share(), duration_text(profile_->seconds)),
      .fix =
          "Move that work into a function marked @stretto.cache, and pass it the parameters that "
          "it depends on. Name a slow import in stretto.init(preload=[...]).",
      .details = join(lines, "\n")};
  profile_.reset();
  return finding;
}

}  // namespace stretto
