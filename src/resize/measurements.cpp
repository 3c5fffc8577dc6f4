#include "resize/measurements.h"

#include <algorithm>
#include <cmath>

#include "core/overloaded.h"

namespace stretto {
namespace {

// Whoever gives a range expects it to help. This counts for a third of one measured trial.
constexpr double kAssumedSerialShare = 0.1;
constexpr double kWeightOfAssumption = 0.3;

// Amdahl's law: the time at a size, over that at size 1.
double relative_time(double serial_share, std::uint32_t size) {
  return serial_share + ((1 - serial_share) / size);
}

}  // namespace

void Measurements::observe(const Entry& entry) {
  std::visit(
      Overloaded{
          [&](const RunStarted& started) {
            const Settings& settings = started.settings;
            const Value* clock = settings.scheduler.options.find("time_attr");
            step_limit_ = clock == nullptr || *clock == Value("training_iteration")
                              ? settings.scheduler.number("max_t")
                              : std::nullopt;
            for (const Spec& rule : settings.stop_rules) {
              const Value* metric = rule.options.find("metric");
              const bool counts_steps = metric != nullptr && *metric == Value("training_iteration");
              const auto limit = rule.number(counts_steps ? "limit" : "max_iter");
              if (limit) step_limit_ = std::min(*limit, step_limit_.value_or(*limit));
              limit_is_length_ = limit_is_length_ || limit;
            }
          },
          [&](const AttemptPlaced& placed) { on_placed(run_.trial(placed.trial), entry.time); },
          [&](const Allocated& resized) {
            const Trial& trial = run_.trial(resized.trial);
            if (const auto found = records_.find(trial.id);
                found != records_.end() && !trial.has_loan()) {
              found->second.placed_size = trial.request.size_of(resized.request);
              on_sized(trial, found->second);
              if (resized.for_good) found->second.ceiling = found->second.size;
            }
          },
          [&](const Reported& reported) {
            if (records_.contains(reported.trial))
              on_report(reported.report, records_.at(reported.trial), entry.time);
          },
          [&](const RequestChanged& changed) { records_.erase(changed.trial); },
          [&](const StatusChanged& change) { on_status(run_.trial(change.trial), change); },
          [](const auto&) {},
      },
      entry.fact);
}

const Measurements::Record* Measurements::find(TrialId trial) const {
  const auto found = records_.find(trial);
  return found == records_.end() ? nullptr : &found->second;
}

void Measurements::on_placed(const Trial& trial, double now) {
  if (!trial.request.is_elastic()) return;
  const std::uint32_t least = trial.request.least_size();
  Record& record = records_
                       .try_emplace(trial.id, Record{.proven_size = least,
                                                     .floor = least,
                                                     .ceiling = trial.request.most_size()})
                       .first->second;
  record.placed_size = least;
  record.resumed = trial.resume_point() != nullptr;
  record.steps = 0;
  record.heard_at = now;
}

void Measurements::on_sized(const Trial& trial, Record& record) {
  const std::uint32_t before = std::exchange(record.size, record.placed_size);
  if (before == 0 || before == record.size) return;
  if (record.former_size != 0 && (before > record.former_size) != (record.size > before))
    ++record.reversals;
  record.former_size = before;
  record.resized_at_step = trial.sequence();
}

void Measurements::on_report(const Report& report, Record& record, double now) {
  const double seconds = now - std::exchange(record.heard_at, now);
  global_batch_ = report.global_batch;
  record.can_resume = record.can_resume || report.can_pause;
  if (report.can_pause) record.proven_size = record.size;
  if (++record.steps == 1) {
    record.first_step_seconds = seconds;
    return;
  }
  Mean& step = record.step_seconds[record.size];
  step.add(seconds);
  learn_scaling(record);
  usual_step_.add(seconds / relative_time(serial_share(record), record.size));
  if (record.steps > 2) return;
  // What the first step took beyond the others is the cost of starting.
  const double extra = std::max(record.first_step_seconds - step.value, 0.0);
  (record.resumed ? restart_seconds_ : start_seconds_).add(extra);
  if (record.resumed) record.restart_seconds = extra;
}

void Measurements::learn_scaling(Record& record) {
  if (record.step_seconds.size() < 2) return;
  const auto& [small, slow] = *record.step_seconds.begin();
  const auto& [large, fast] = *record.step_seconds.rbegin();
  if (slow.value <= 0) return;
  const double ratio = std::min(fast.value / slow.value, 1.0);
  const double excess = (ratio / small) - (1.0 / large);
  const double share = std::clamp(excess / (excess + 1 - ratio), 0.0, 1.0);
  scaled_trials_ += record.serial_share ? 0 : 1;
  serial_shares_ += share - std::exchange(record.serial_share, share).value_or(0);
}

double Measurements::serial_share(const Record& record) const {
  return record.serial_share.value_or(
      (serial_shares_ + (kWeightOfAssumption * kAssumedSerialShare)) /
      (scaled_trials_ + kWeightOfAssumption));
}

void Measurements::on_status(const Trial& trial, const StatusChanged& change) {
  const auto found = records_.find(trial.id);
  if (found == records_.end()) return;
  Record& record = found->second;
  if (change.size_failed)
    (record.size > record.proven_size ? record.ceiling : record.floor) = record.proven_size;
  if (!trial.is_final()) return;
  records_.erase(found);
  if (trial.status == TrialStatus::failed) return;
  Endings& endings = lengths_[trial.sequence()];
  ++(trial.stop_reason == StopReason::returned ? endings.returned : endings.stopped);
}

std::optional<double> Measurements::step_seconds(const Record& record, std::uint32_t size) const {
  const double share = serial_share(record);
  const auto& timed = record.step_seconds;
  if (timed.empty()) {
    if (usual_step_.count == 0) return std::nullopt;
    if (record.steps == 0) return usual_step_.value * relative_time(share, size);
    const double first = std::max(record.first_step_seconds - start_seconds_.value, 0.0);
    return first * relative_time(share, size) / relative_time(share, record.size);
  }
  const auto& [nearest, step] = *std::ranges::min_element(timed, {}, [&](const auto& it) {
    return std::abs(std::log(static_cast<double>(it.first) / size));
  });
  return step.value * relative_time(share, size) / relative_time(share, nearest);
}

double Measurements::restart_seconds(const Record& record) const {
  // Uneven steps can hide one trial's start, so its own figure only ever raises the run's.
  const double usual = std::max(restart_seconds_.value, start_seconds_.value);
  return std::max(usual, record.restart_seconds.value_or(0));
}

double Measurements::steps_left(const Trial& trial, double now) const {
  const std::uint64_t done = trial.sequence();
  // One that is well into a step has not returned after its last.
  const Record& record = records_.at(trial.id);
  const bool went_on =
      now - record.heard_at > step_seconds(record, record.placed_size).value_or(0) / 4;
  double trials = 0;
  double steps = 0;
  for (auto at = lengths_.lower_bound(done); at != lengths_.end(); ++at) {
    const double count = at->first > done ? at->second.returned + at->second.stopped
                                          : (went_on ? 0 : at->second.returned);
    trials += count;
    steps += count * static_cast<double>(at->first - done);
  }
  const double to_limit = steps_to_limit(trial);
  if (trials > 0) return std::min(steps / trials, to_limit);
  // With nothing to go by, a trial is as likely in its first half as in its second.
  return limit_is_length_
             ? to_limit
             : std::min(std::max(static_cast<double>(done) + (went_on ? 1 : 0), 1.0), to_limit);
}

double Measurements::steps_to_limit(const Trial& trial) const {
  return std::max(step_limit_.value_or(HUGE_VAL) - static_cast<double>(trial.sequence()), 0.0);
}

double Measurements::assumed_part(const Record& record) const {
  return record.serial_share ? 0 : kWeightOfAssumption / (scaled_trials_ + kWeightOfAssumption);
}

}  // namespace stretto
