#include "diagnose/silence.h"

#include <algorithm>
#include <set>

#include "core/error.h"

namespace stretto {
namespace {

// A silence is long at this many times the longest step seen.
constexpr double kFactor = 10;
constexpr std::uint64_t kStepsToKnowOwnPace = 3;

// Equal for trials that wait at the same place. One that computes is somewhere else each time.
std::string cause_of(const Inspection& inspection) {
  if (!inspection.blocked()) return "busy";
  std::set<std::string> frames;
  for (const std::string& line : split(inspection.stacks, '\n')) {
    if (trimmed(line).starts_with("File ")) frames.emplace(trimmed(line));
  }
  return join({frames.begin(), frames.end()}, "\n");
}

}  // namespace

void SilenceWatch::on_step(Pace& pace, double now) {
  pace.longest_step = std::max(pace.longest_step, now - pace.last_heard);
  pace.last_heard = now;
  ++pace.steps;
  longest_step_in_run_ = std::max(longest_step_in_run_.value_or(0), pace.longest_step);
}

std::optional<double> SilenceWatch::usual_step(const Pace& pace) const {
  return pace.steps >= kStepsToKnowOwnPace ? pace.longest_step : longest_step_in_run_;
}

double SilenceWatch::due_at(const Pace& pace) const {
  const auto usual = usual_step(pace);
  const double wait = usual ? std::max(shortest_silence_, kFactor * *usual) : 2 * shortest_silence_;
  return std::max(pace.last_heard + wait, pace.not_before);
}

double SilenceWatch::next_look(const Pace& pace, double now) const {
  const double due = due_at(pace);
  return pace.steps >= kStepsToKnowOwnPace ? due : std::min(due, now + shortest_silence_);
}

// A trial that computes gets the benefit of the doubt unless no peer ever took nearly as long.
bool SilenceWatch::long_even_if_busy(const Pace& pace, double now) const {
  return longest_step_in_run_ && now - pace.last_heard >= kFactor * *longest_step_in_run_;
}

std::optional<Inspect> SilenceWatch::inspection_due(AttemptId attempt, Pace& pace,
                                                    double now) const {
  if (now < due_at(pace)) return std::nullopt;
  pace.not_before = now + shortest_silence_;
  return Inspect{attempt, long_even_if_busy(pace, now)};
}

std::optional<Finding> SilenceWatch::judge(const RunState& run, const Inspection& inspection,
                                           const Pace& pace, double now) const {
  const double silence = now - pace.last_heard;
  // The trial may have reported while it was being looked at.
  if (silence < shortest_silence_ || inspection.stacks.empty()) return std::nullopt;
  const auto usual = usual_step(pace);
  const std::string comparison =
      usual ? format("{} steps took at most {}",
                     pace.steps >= kStepsToKnowOwnPace ? "its own" : "the run's",
                     duration_text(*usual))
            : "no trial has reported yet";
  const std::string id = run.id_of(inspection.attempt.trial);
  return Finding{.code = "silent-trial",
                 .subject = cause_of(inspection),
                 .evidence = format("{} has been silent for {}; {}. It is {}. It was left running.",
                                    id, duration_text(silence), comparison,
                                    inspection.blocked()
                                        ? "blocked, using no CPU"
                                        : format("using CPU ({:.1f} cores)", inspection.cpus_used)),
                 .fix = format("The stack shows where it is. If that is a hang, {} ends such "
                               "trials; if not, {} raises the threshold.",
                               setting_name("trial_timeout_s", "..."),
                               setting_name("silence_warning_s", "...")),
                 .details = inspection.stacks,
                 .trials = {inspection.attempt.trial}};
}

}  // namespace stretto
