#include "results/run_view.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/error.h"
#include "journal/reader.h"
#include "os/lease.h"

namespace stretto {
namespace {

// How many of the last values a scope averages; none for "all", which takes the best.
std::optional<std::size_t> window_of(std::string_view scope) {
  if (scope == "all") return std::nullopt;
  if (scope == "last") return 1;
  if (scope == "last-5-avg") return 5;
  if (scope == "last-10-avg") return 10;
  require(scope == "avg",
          R"(scope must be "last", "all", "avg", "last-5-avg" or "last-10-avg", not "{}".)", scope);
  return SIZE_MAX;
}

bool has_kept_checkpoint(const Trial& trial, const Row& row) {
  return row.checkpoint && trial.keeps(*row.checkpoint);
}

}  // namespace

RunView::RunView(RunLocation location, std::shared_ptr<const Experiment> experiment,
                 std::shared_ptr<std::recursive_mutex> mutex)
    : location_(std::move(location)),
      experiment_(std::move(experiment)),
      mutex_(std::move(mutex)) {}

RunView RunView::open(const RunLocation& location) {
  // Asked first: a driver that ends meanwhile leaves its closing record.
  const bool held =
      location.run == newest_run(location.folder) && Lease::is_held(lock_file(location.folder));
  read_settings(location);
  auto experiment = std::make_shared<Experiment>();
  read_journal(location, [&](Entry&& entry, std::string_view) {
    experiment->apply(entry);
    return true;
  });
  RunView view(location, std::move(experiment), std::make_shared<std::recursive_mutex>());
  view.had_driver_ = held;
  return view;
}

std::vector<Row> RunView::rows(TrialId trial) {
  const auto& last = experiment_->trial(trial).last;
  if (!last) return {};
  if (last->sequence == 1) return {*last};
  if (history_entries_ != experiment_->entry_count()) {
    history_ = std::make_shared<History>(location_, *experiment_);
    history_entries_ = experiment_->entry_count();
  }
  return history_->rows(trial);
}

std::vector<Row> RunView::checkpointed_rows(TrialId id) {
  const Trial& trial = experiment_->trial(id);
  if (trial.checkpoints.empty()) return {};
  std::vector<Row> kept = rows(id);
  std::erase_if(kept, [&](const Row& row) { return !has_kept_checkpoint(trial, row); });
  const Objective& rank_by = experiment_->settings().checkpoints.rank_by;
  std::ranges::stable_sort(kept, {}, [&](const Row& row) {
    return rank_by.merit(row.number(rank_by.metric).value_or(NAN));
  });
  // The newest is kept even when it is not among the best.
  const auto limit = experiment_->settings().checkpoints.keep_per_trial;
  if (limit && std::ssize(kept) > *limit) kept.erase(kept.begin(), kept.end() - *limit);
  return kept;
}

std::optional<double> RunView::score(const Trial& trial, const Objective& objective,
                                     std::string_view scope) {
  const auto window = window_of(scope);
  if (window == 1 && trial.last) {
    if (const auto value = trial.last->number(objective.metric)) return value;
    if (trial.score && objective.metric == experiment_->objective().metric) return trial.score;
  }
  std::vector<double> values;
  for (const Row& row : rows(trial.id)) {
    if (const auto value = row.number(objective.metric)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  if (!window)
    return std::ranges::max(values, {}, [&](double value) { return objective.merit(value); });
  const std::size_t count = std::min(*window, values.size());
  return std::accumulate(values.end() - static_cast<std::ptrdiff_t>(count), values.end(), 0.0) /
         static_cast<double>(count);
}

std::optional<TrialId> RunView::best_trial(const Objective& objective, std::string_view scope,
                                           bool skip_non_finite) {
  std::optional<TrialId> best;
  double best_merit = 0;
  for (const Trial& trial : experiment_->trials()) {
    const auto value = score(trial, objective, scope);
    if (!value || (skip_non_finite && !std::isfinite(*value))) continue;
    if (!best || objective.merit(*value) > best_merit) {
      best = trial.id;
      best_merit = objective.merit(*value);
    }
  }
  return best;
}

std::optional<Row> RunView::best_row(TrialId trial, const Objective& objective,
                                     bool kept_checkpoint) {
  std::optional<Row> best;
  double best_merit = 0;
  for (Row& row : rows(trial)) {
    const double value = row.number(objective.metric).value_or(NAN);
    if (std::isnan(value) ||
        (kept_checkpoint && !has_kept_checkpoint(experiment_->trial(trial), row)))
      continue;
    if (!best || objective.merit(value) > best_merit) {
      best = std::move(row);
      best_merit = objective.merit(value);
    }
  }
  return best;
}

std::vector<std::string> RunView::metric_names() const {
  std::set<std::string> names;
  for (const Trial& trial : experiment_->trials()) {
    if (!trial.last) continue;
    for (const auto& [name, value] : flatten(trial.last->metrics)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace stretto
