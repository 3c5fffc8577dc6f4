#include "worker/set_up_meter.h"

#include <algorithm>
#include <map>

#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"

namespace stretto {

SetUpMeter::SetUpMeter(const Launch& launch)
    : attempt_(launch.attempt),
      samples_path_(launch.profiles && !launch.rank.added ? launch.scratch + ".samples" : ""),
      launched_at_(steady_now()) {}

void SetUpMeter::on_begin() { seen_.before = steady_now() - launched_at_; }

std::optional<SetUpProfile> SetUpMeter::on_step(double seconds, Report& report) {
  if (report.steps_since_restore == 1) report.set_up = seen_;
  if (samples_path_.empty() || report.steps_since_restore > 2) return std::nullopt;
  const double begun_at = launched_at_ + seen_.before;
  if (report.steps_since_restore == 2) {
    const double excess = std::max(first_step_ - seconds, 0.0);
    return profile(seen_.before + std::max(excess - seen_.cached, 0.0), begun_at + excess);
  }

  first_step_ = seconds;
  read_samples();
  double loading = 0;
  for (const Sample& sample : samples_) {
    if (sample.is_loading && sample.time > begun_at)
      loading += std::min(sample.seconds, sample.time - begun_at);
  }
  report.set_up = {seen_.before, seen_.cached, loading};
  return profile(seen_.before + loading, begun_at);
}

// The sampler stops when its file is gone.
void SetUpMeter::read_samples() {
  for (const std::string& line : split(try_read_file(samples_path_), '\n')) {
    const std::vector<std::string> fields = split(line, '\t');
    if (fields.size() != 5) continue;
    samples_.push_back({std::strtod(fields[0].c_str(), nullptr),
                        std::strtod(fields[1].c_str(), nullptr), fields[2] == "1", fields[3],
                        fields[4]});
  }
  remove_file(samples_path_);
}

// All that comes before `until` is set-up, and so is loading at any time.
SetUpProfile SetUpMeter::profile(double seconds, double until) const {
  constexpr std::size_t kMostLines = 4;
  constexpr double kLeastShare = 0.1;
  std::map<std::string, SetUpProfile::Line> by_place;
  for (const Sample& sample : samples_) {
    const double early = std::clamp(until - (sample.time - sample.seconds), 0.0, sample.seconds);
    auto& line = by_place.try_emplace(sample.place, sample.place, sample.source).first->second;
    line.seconds += sample.is_loading ? sample.seconds : early;
  }
  // A start is also slow on a crowded machine, and no change to the script would mend that.
  double in_script = 0;
  for (const auto& [place, line] : by_place) in_script += line.seconds;
  SetUpProfile profile{attempt_, std::min(seconds, in_script)};
  for (auto& [place, line] : by_place) {
    if (line.seconds > kLeastShare * profile.seconds) profile.lines.push_back(std::move(line));
  }
  std::ranges::sort(profile.lines, std::greater(), &SetUpProfile::Line::seconds);
  profile.lines.resize(std::min(profile.lines.size(), kMostLines));
  return profile;
}

}  // namespace stretto
