#include "resize/planner.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "core/text.h"

namespace stretto {
namespace {

// A resize must shorten a step by this share, and each unit of it by the second.
constexpr double kLeastGain = 0.08;
constexpr double kLeastGainOfUnit = 0.03;
// The gain must be this many restarts, since the remaining work is only an estimate.
constexpr double kPayback = 2;
// Shares of the run's length that may be lost on finding out whether trials scale, and on giving
// back what did not help.
constexpr double kRiskOfTrying = 0.015;
constexpr double kRiskOfUndoing = 0.004;
// A plan visits every running trial, so in a large run it serves for several decisions.
constexpr std::uint64_t kTrialsForEachReuse = 64;

}  // namespace

bool Planner::allows(const Trial& trial, std::uint32_t size) const {
  const Record& record = record_of(trial);
  if (size <= record.floor || size > record.ceiling) return size == record.floor;
  return (size - trial.request.least_size()) % trial.request.step == 0 &&
         measurements_.global_batch(trial) % size == 0;
}

std::uint32_t Planner::allowed_up_to(const Trial& trial, std::int64_t most) const {
  auto size =
      static_cast<std::uint32_t>(std::clamp<std::int64_t>(most, 0, record_of(trial).ceiling));
  while (size > 0 && !allows(trial, size)) --size;
  return size;
}

// The next that is enough of a gain; 0 if there is none.
std::uint32_t Planner::next_size(const Trial& trial, std::uint32_t size, std::int64_t most) const {
  const double before = measurements_.step_seconds(record_of(trial), size).value_or(1.0 / size);
  for (std::uint32_t next = size + 1;
       next <= std::min<std::int64_t>(most, record_of(trial).ceiling); ++next) {
    const auto after = measurements_.step_seconds(record_of(trial), next);
    if (allows(trial, next) && (!after || *after < (1 - kLeastGainOfUnit) * before)) return next;
  }
  return 0;
}

double Planner::seconds_at(const Trial& trial, std::uint32_t size,
                           const FreeCapacity& capacity) const {
  return measurements_.steps_left(trial, capacity.now) *
         measurements_.step_seconds(record_of(trial), size).value_or(1.0 / size);
}

// Those that draw on the same resource and can change, the leaders first.
std::vector<const Trial*> Planner::rivals_of(const Trial& trial) const {
  std::vector<const Trial*> rivals;
  for (const TrialId id : run_.running()) {
    const Trial& other = run_.trial(id);
    const Record* record = measurements_.find(id);
    if (record != nullptr && !other.has_loan() && other.request.lead() == trial.request.lead() &&
        (id == trial.id || record->can_resume || record->steps == 0))
      rivals.push_back(&other);
  }
  const Objective& objective = run_.objective();
  std::ranges::stable_sort(rivals, std::greater{}, [&](const Trial* it) {
    return it->value && std::isfinite(*it->value) ? objective.score(*it->value) : -HUGE_VAL;
  });
  return rivals;
}

// Water-filling: each next size goes to the trial that would end last. Trials that a time budget
// would cut off all end together, so among those the leaders count for more.
const Planner::Plan& Planner::plan_with(const Trial& trial, const FreeCapacity& capacity) {
  if (run_.entry_count() - plan_.made_at < run_.running().size() / kTrialsForEachReuse &&
      plan_.sizes.contains(trial.id) && plan_.lead == trial.request.lead())
    return plan_;
  plan_ = {.made_at = run_.entry_count(), .lead = std::string(trial.request.lead())};
  const std::vector<const Trial*> rivals = rivals_of(trial);
  const auto urgency = [&](std::size_t place) {
    const Trial& rival = *rivals[place];
    const std::uint32_t size = plan_.sizes.at(rival.id);
    const double seconds = seconds_at(rival, size, capacity);
    if (seconds < capacity.seconds_left || !run_.objective().complete()) return seconds;
    return capacity.seconds_left *
           (1 + (1.0 / size / static_cast<double>((place + 1) * (place + 1))));
  };
  std::int64_t pool = capacity.spare + capacity.promised;
  std::priority_queue<std::pair<double, std::size_t>> waiting;
  for (std::size_t place = 0; place < rivals.size(); ++place) {
    const Trial& rival = *rivals[place];
    const Record& record = record_of(rival);
    pool += std::int64_t{record.placed_size - std::min(record.floor, record.placed_size)} *
            rival.request.unit();
    plan_.sizes[rival.id] = record.floor;
    plan_.present_seconds =
        std::max(plan_.present_seconds, seconds_at(rival, record.placed_size, capacity));
    waiting.emplace(urgency(place), place);
  }
  while (!waiting.empty()) {
    const std::size_t place = waiting.top().second;
    waiting.pop();
    const Trial& rival = *rivals[place];
    std::uint32_t& size = plan_.sizes.at(rival.id);
    if (const std::uint32_t next = next_size(rival, size, size + (pool / rival.request.unit()))) {
      pool -= std::int64_t{next - size} * rival.request.unit();
      size = next;
      waiting.emplace(urgency(place), place);
    } else {
      plan_.planned_seconds = std::max(plan_.planned_seconds, seconds_at(rival, size, capacity));
    }
  }
  return plan_;
}

std::uint32_t Planner::size_to_start(const Trial& trial, const FreeCapacity& capacity) {
  const Record& record = record_of(trial);
  if (capacity.spare < trial.request.unit()) return record.floor;
  // Some is left for paused trials, until it is known to be worth making them wait.
  const bool holds_back = !run_.paused().empty() && !measurements_.knows_scaling();
  const std::int64_t sharers = 1 + capacity.starting + (holds_back ? 1 : 0);
  const std::int64_t room = record.placed_size + (capacity.spare / trial.request.unit() / sharers);
  return std::max(record.floor,
                  allowed_up_to(trial, std::min<std::int64_t>(
                                           room, plan_with(trial, capacity).sizes.at(trial.id))));
}

std::optional<Resize> Planner::advise(const Trial& trial, const FreeCapacity& capacity) {
  const Record& record = record_of(trial);
  if (capacity.wanted > 0) return yield_to_queue(trial, capacity);
  if (!measurements_.step_seconds(record, record.size)) return std::nullopt;
  if (auto back = undo(trial, capacity)) return back;
  if (capacity.spare < trial.request.unit() && record.size == record.floor) return std::nullopt;
  // Each change of direction doubles the steps before the next change, so it cannot swing.
  if (record.former_size != 0 && trial.sequence() - record.resized_at_step <
                                     (std::uint64_t{2} << std::min(record.reversals, 32U)))
    return std::nullopt;

  const Plan& plan = plan_with(trial, capacity);
  const std::uint32_t planned = plan.sizes.at(trial.id);
  if (planned >= record.size) return grow(trial, plan, capacity);
  const double restart = measurements_.restart_seconds(record);
  const bool cut_off = plan.planned_seconds >= capacity.seconds_left;
  const double gain =
      cut_off ? capacity.seconds_left / 2 : plan.present_seconds - plan.planned_seconds;
  if (capacity.spare >= trial.request.unit() || !measurements_.knows_scaling() ||
      gain < std::max(2 * kPayback * restart,
                      2 * kLeastGain * std::min(plan.present_seconds, capacity.seconds_left)))
    return std::nullopt;
  return Resize{planned, cut_off ? "the time budget is better spent on the leading trials"
                                 : "a trial with more work left can use them"};
}

std::optional<Resize> Planner::yield_to_queue(const Trial& trial,
                                              const FreeCapacity& capacity) const {
  const Record& record = record_of(trial);
  const std::int64_t unit = trial.request.unit();
  const std::uint32_t size = std::max(
      record.floor, allowed_up_to(trial, record.size - ((capacity.wanted + unit - 1) / unit)));
  if (size >= record.size ||
      seconds_at(trial, record.size, capacity) <= measurements_.restart_seconds(record))
    return std::nullopt;
  return Resize{size, "trials are queued"};
}

std::optional<Resize> Planner::undo(const Trial& trial, const FreeCapacity& capacity) const {
  const Record& record = record_of(trial);
  const auto before = record.step_seconds.find(record.former_size);
  const auto after = record.step_seconds.find(record.size);
  if (record.former_size >= record.size || record.former_size < record.floor ||
      before == record.step_seconds.end() || after == record.step_seconds.end() ||
      after->second.count < 2 ||
      after->second.value < (1 - (kLeastGain / 2)) * before->second.value)
    return std::nullopt;
  const double staying = seconds_at(trial, record.size, capacity);
  const double loss = seconds_at(trial, record.former_size, capacity) +
                      measurements_.restart_seconds(record) - staying;
  if (loss > kRiskOfUndoing * (run_.elapsed(capacity.now) + staying) || staying == 0)
    return std::nullopt;
  return Resize{record.former_size,
                format("growing did not pay: a step took {}, and {} before",
                       duration_text(after->second.value), duration_text(before->second.value)),
                true};
}

std::optional<Resize> Planner::grow(const Trial& trial, const Plan& plan,
                                    const FreeCapacity& capacity) const {
  const Record& record = record_of(trial);
  const std::int64_t room = record.size + (capacity.spare / trial.request.unit());
  const std::uint32_t size =
      allowed_up_to(trial, std::min<std::int64_t>(room, plan.sizes.at(trial.id)));
  const double whole = seconds_at(trial, record.size, capacity);
  if (size <= record.size || whole <= 0) return std::nullopt;
  const double present = std::min(whole, capacity.seconds_left);
  const double gain = present * (1 - (seconds_at(trial, size, capacity) / whole));
  const double restart = measurements_.restart_seconds(record);
  if (gain < std::max(kPayback * restart, kLeastGain * present)) return std::nullopt;
  const double run =
      run_.elapsed(capacity.now) + std::min(plan.present_seconds, capacity.seconds_left);
  // A trial that is sure to end before the last can try for nothing.
  const double longest =
      measurements_.steps_to_limit(trial) * whole / measurements_.steps_left(trial, capacity.now);
  const bool is_cheap =
      restart <= std::max(plan.present_seconds - longest, 0.0) + (kRiskOfTrying * run);
  if (!is_cheap && gain - (present * measurements_.assumed_part(record)) < kPayback * restart)
    return std::nullopt;
  return Resize{size,
                format("nothing queued can use them, and it should gain {} for a restart of {}",
                       duration_text(gain), duration_text(restart))};
}

}  // namespace stretto
