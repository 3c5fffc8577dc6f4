#include "diagnose/restarts.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace stretto {
namespace {

// These keep the cost of a report from growing.
constexpr std::size_t kRowsToLearnFrom = 1000;
constexpr std::size_t kMostCounters = 8;

}  // namespace

void RestartWatch::learn_from(const Trial& trial, const Row& row) {
  if (rows_seen_ >= kRowsToLearnFrom || (!counters_ && row.sequence != 1)) return;
  ++rows_seen_;
  if (!counters_) {
    counters_.emplace();
    for (const auto& [name, value] : flatten(row.metrics)) {
      const double number = value->number().value_or(NAN);
      if (number == std::floor(number) && name != experiment_.objective().metric &&
          counters_->size() < kMostCounters)
        counters_->push_back({name, number});
    }
  }
  const bool follows = trial.last && row.steps_since_restore > 1;
  std::erase_if(*counters_, [&](const Counter& counter) {
    const double value = row.number(counter.name).value_or(NAN);
    if (row.sequence == 1) return value != counter.first;
    return follows && !(value > trial.last->number(counter.name).value_or(NAN));
  });
  for (Counter& counter : *counters_) counter.rises = counter.rises || follows;
}

std::optional<std::string> RestartWatch::restarted_counter(const Trial& trial,
                                                           const Row& row) const {
  // This one name is known to count even before the run has shown it. A clone rightly goes on from
  // another trial's epoch.
  const bool follows_last = trial.last && trial.last->sequence + 1 == row.sequence && !trial.source;
  if (follows_last && row.number("epoch").value_or(NAN) < trial.last->number("epoch").value_or(NAN))
    return "epoch";
  if (!counters_) return std::nullopt;
  for (const Counter& counter : *counters_) {
    if (counter.rises && row.number(counter.name) == counter.first) return counter.name;
  }
  return std::nullopt;
}

bool RestartWatch::counts_on(const Trial& trial, const Row& row) const {
  const auto has_risen = [&](const std::string& name) {
    return trial.last && row.number(name).value_or(NAN) > trial.last->number(name).value_or(NAN);
  };
  return has_risen("epoch") ||
         (counters_ && std::ranges::any_of(*counters_, has_risen, &Counter::name));
}

bool RestartWatch::repeats_first_row(const Trial& trial, const Row& row) const {
  return trial.first_score && row.number(experiment_.objective().metric) == trial.first_score;
}

Finding RestartWatch::epochs_repeat(const Trial& trial, const Row& row,
                                    const std::string& counter) const {
  return {.code = "epochs-repeat",
          .evidence = text("{} resumed from its checkpoint of iteration {}, and then reported {} "
                           "{:g} again. It trains for longer than it should.",
                           experiment_.id_of(trial.id), row.sequence - 1, counter,
                           row.number(counter).value_or(NAN)),
          .fix = "Save the epoch in the checkpoint, and start the loop after it.",
          .trials = {trial.id}};
}

}  // namespace stretto
