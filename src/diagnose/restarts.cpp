#include "diagnose/restarts.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace stretto {
namespace {

// These keep the cost of a report from growing.
constexpr std::size_t kReportsToLearnFrom = 1000;
constexpr std::size_t kMostCounters = 8;

}  // namespace

void RestartWatch::learn_from(const Trial& trial, const Report& report) {
  if (reports_seen_ >= kReportsToLearnFrom || (!counters_ && report.sequence != 1)) return;
  ++reports_seen_;
  if (!counters_) {
    counters_.emplace();
    for (const auto& [name, value] : flatten(report.metrics)) {
      const double number = value->number().value_or(NAN);
      if (number == std::floor(number) && name != run_.objective().metric &&
          counters_->size() < kMostCounters)
        counters_->push_back({name, number});
    }
  }
  const bool follows = trial.last && report.steps_since_restore > 1;
  std::erase_if(*counters_, [&](const Counter& counter) {
    const double value = report.number(counter.name).value_or(NAN);
    if (report.sequence == 1) return value != counter.first;
    return follows && !(value > trial.last->number(counter.name).value_or(NAN));
  });
  for (Counter& counter : *counters_) counter.rises = counter.rises || follows;
}

std::optional<std::string> RestartWatch::restarted_counter(const Trial& trial,
                                                           const Report& report) const {
  // This one name is known to count even before the run has shown it. A clone rightly goes on from
  // another trial's epoch.
  const bool follows_last =
      trial.last && trial.last->sequence + 1 == report.sequence && !trial.source;
  if (follows_last &&
      report.number("epoch").value_or(NAN) < trial.last->number("epoch").value_or(NAN))
    return "epoch";
  if (!counters_) return std::nullopt;
  for (const Counter& counter : *counters_) {
    if (counter.rises && report.number(counter.name) == counter.first) return counter.name;
  }
  return std::nullopt;
}

bool RestartWatch::counts_on(const Trial& trial, const Report& report) const {
  const auto has_risen = [&](const std::string& name) {
    return trial.last && report.number(name).value_or(NAN) > trial.last->number(name).value_or(NAN);
  };
  return has_risen("epoch") ||
         (counters_ && std::ranges::any_of(*counters_, has_risen, &Counter::name));
}

bool RestartWatch::repeats_first_report(const Trial& trial, const Report& report) const {
  return trial.first_value && report.number(run_.objective().metric) == trial.first_value;
}

Finding RestartWatch::epochs_repeat(const Trial& trial, const Report& report,
                                    const std::string& counter) const {
  return {.code = "epochs-repeat",
          .evidence = format("{} resumed from its checkpoint of iteration {}, and then reported {} "
                             "{:g} again. It trains for longer than it should.",
                             run_.id_of(trial.id), report.sequence - 1, counter,
                             report.number(counter).value_or(NAN)),
          .fix = "Save the epoch in the checkpoint, and start the loop after it.",
          .trials = {trial.id}};
}

}  // namespace stretto
