#include "results/run_view.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/error.h"
#include "journal/reader.h"
#include "os/lease.h"
#include "state/ranking.h"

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

bool is_runs_own(const Experiment& experiment, const Objective& objective) {
  const Objective& own = experiment.objective();
  return objective.metric == own.metric && objective.mode == own.mode;
}

}  // namespace

RunView::RunView(RunLocation location, std::shared_ptr<const Experiment> experiment,
                 std::shared_ptr<std::recursive_mutex> mutex)
    : location_(std::move(location)),
      experiment_(std::move(experiment)),
      mutex_(std::move(mutex)) {}

RunView RunView::open(const RunLocation& location) {
  read_settings(location);
  const auto experiment = std::make_shared<Experiment>();
  RunView view(location, experiment, std::make_shared<std::recursive_mutex>());
  view.opened_ = experiment;
  view.catch_up();
  return view;
}

bool RunView::catch_up() {
  const auto before = std::pair(opened_->entry_count(), had_driver_);
  // Asked first: a driver that ends meanwhile leaves its closing record.
  const auto holder = Lease::holder(lock_file(location_.folder));
  had_driver_ =
      holder && location_.run == (holder->run > 0 ? holder->run : newest_run(location_.folder));
  const auto take_in = [&](Entry&& entry, std::string_view) {
    opened_->apply(entry);
    return true;
  };
  read_to_ = read_journal(location_, take_in, read_to_);
  return before != std::pair(opened_->entry_count(), had_driver_);
}

std::vector<Row> RunView::rows(TrialId trial) {
  const auto& last = experiment_->trial(trial).last;
  if (!last) return {};
  if (last->sequence == 1) return {*last};
  history_->catch_up(location_, *experiment_);
  return history_->rows(trial);
}

std::vector<Row> RunView::checkpointed_rows(TrialId id) {
  const Trial& trial = experiment_->trial(id);
  if (trial.checkpoints.empty() && trial.superseded_checkpoints.empty()) return {};
  history_->catch_up(location_, *experiment_);
  std::vector<Row> kept = history_->superseded_rows(id);
  std::erase_if(kept, [&](const Row& row) {
    return std::ranges::count(trial.superseded_checkpoints, row.checkpoint) == 0;
  });
  for (Row& row : history_->rows(id)) {
    if (has_kept_checkpoint(trial, row)) kept.push_back(std::move(row));
  }
  const Objective& rank_by = experiment_->score_attribute();
  std::ranges::stable_sort(kept, {}, [&](const Row& row) {
    return rank_by.merit(row.number(rank_by.metric).value_or(NAN));
  });
  // The newest is kept, to resume from, even when it is not among the best.
  const auto limit = experiment_->settings().checkpoints.keep_per_trial;
  if (limit && !rank_by.metric.empty() && experiment_->has_ranked_checkpoint() &&
      !trial.checkpoints.empty() && std::ssize(kept) > *limit) {
    const auto surplus = std::ranges::find(kept.begin(), kept.end() - *limit,
                                           trial.checkpoints.back().index, &Row::checkpoint);
    if (surplus != kept.end() - *limit) kept.erase(surplus);
  }
  return kept;
}

std::optional<double> RunView::score(const Trial& trial, const Objective& objective,
                                     std::string_view scope) {
  const auto window = window_of(scope);
  if (window == 1 && trial.last) {
    if (const auto value = trial.last->number(objective.metric)) return value;
    if (trial.score && objective.metric == experiment_->objective().metric) return trial.score;
  }
  if (!window && trial.best.sequence > 0 && is_runs_own(*experiment_, objective))
    return trial.best.score;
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
  const auto value_of = [&](const Trial& trial) {
    const auto value = score(trial, objective, scope);
    return value && skip_non_finite && !std::isfinite(*value) ? std::nullopt : value;
  };
  const auto best = best_trials(*experiment_, objective, value_of, 1);
  return best.empty() ? std::nullopt : std::optional(best[0]->id);
}

std::optional<Row> RunView::best_row(TrialId trial, const Objective& objective,
                                     bool kept_checkpoint) {
  const Trial& owner = experiment_->trial(trial);
  if (is_runs_own(*experiment_, objective)) {
    // The state says which row it is, so a live page need not decode them all at each change.
    const KeptCheckpoint* kept = owner.best_checkpoint(objective);
    std::uint64_t sequence = kept_checkpoint ? 0 : owner.best.sequence;
    if (kept != nullptr && (kept_checkpoint || kept->objective_score == owner.best.score))
      sequence = kept->sequence;
    if (sequence == 0) return std::nullopt;
    if (sequence == owner.sequence()) return owner.last;
    history_->catch_up(location_, *experiment_);
    return history_->row(trial, sequence);
  }
  std::optional<Row> best;
  double best_merit = 0;
  for (Row& row : rows(trial)) {
    const double value = row.number(objective.metric).value_or(NAN);
    if (!std::isfinite(value) ||
        (kept_checkpoint && !has_kept_checkpoint(experiment_->trial(trial), row)))
      continue;
    // Of equals, the first that has a checkpoint is of most use.
    if (!best || objective.merit(value) > best_merit ||
        (objective.merit(value) == best_merit && has_kept_checkpoint(owner, row) &&
         !has_kept_checkpoint(owner, *best))) {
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
