#include "results/run_view.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/error.h"
#include "journal/reader.h"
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

bool has_kept_checkpoint(const Trial& trial, const Report& report) {
  return report.checkpoint && trial.keeps(*report.checkpoint);
}

}  // namespace

RunView::RunView(RunLocation location, std::shared_ptr<const RunState> run,
                 std::shared_ptr<std::recursive_mutex> mutex)
    : location_(std::move(location)), run_(std::move(run)), mutex_(std::move(mutex)) {}

RunView RunView::open(const RunLocation& location) {
  const auto run = std::make_shared<RunState>();
  RunView view(location, run, std::make_shared<std::recursive_mutex>());
  view.opened_ = run;
  view.catch_up();
  // This says what is wrong with a journal that has no entries.
  if (run->entry_count() == 0) read_settings(location);
  return view;
}

bool RunView::catch_up() {
  const auto before = std::pair(opened_->entry_count(), had_driver_);
  // Asked first: a driver that ends meanwhile leaves its closing record.
  const auto holder = driver_of(location_.folder);
  had_driver_ =
      holder && location_.run == (holder->run > 0 ? holder->run : newest_run(location_.folder));
  const auto take_in = [&](Entry&& entry, std::string_view) {
    opened_->apply(entry);
    return true;
  };
  read_to_ = read_journal(location_, take_in, read_to_);
  return before != std::pair(opened_->entry_count(), had_driver_);
}

std::vector<Report> RunView::reports(TrialId trial) {
  const auto& last = run_->trial(trial).last;
  if (!last) return {};
  if (last->sequence == 1) return {*last};
  history_->catch_up(location_, *run_);
  return history_->reports(trial);
}

std::vector<Report> RunView::checkpointed_reports(TrialId id) {
  const Trial& trial = run_->trial(id);
  if (trial.checkpoints.empty() && trial.superseded_checkpoints.empty()) return {};
  history_->catch_up(location_, *run_);
  std::vector<Report> kept = history_->superseded_reports(id);
  std::erase_if(kept, [&](const Report& report) {
    return std::ranges::count(trial.superseded_checkpoints, report.checkpoint) == 0;
  });
  for (Report& report : history_->reports(id)) {
    if (has_kept_checkpoint(trial, report)) kept.push_back(std::move(report));
  }
  const Objective& rank_by = run_->score_attribute();
  std::ranges::stable_sort(kept, {}, [&](const Report& report) {
    return rank_by.score(report.number(rank_by.metric).value_or(NAN));
  });
  // The newest is kept, to resume from, even when it is not among the best.
  const auto limit = run_->settings().checkpoints.keep_per_trial;
  if (limit && !rank_by.metric.empty() && run_->has_ranked_checkpoint() &&
      !trial.checkpoints.empty() && std::ssize(kept) > *limit) {
    const auto surplus = std::ranges::find(kept.begin(), kept.end() - *limit,
                                           trial.checkpoints.back().index, &Report::checkpoint);
    if (surplus != kept.end() - *limit) kept.erase(surplus);
  }
  return kept;
}

std::optional<double> RunView::value_of(const Trial& trial, const Objective& objective,
                                        std::string_view scope) {
  const auto window = window_of(scope);
  if (window && !trial.meets_constraints()) return std::nullopt;
  if (window == 1 && trial.last) {
    if (const auto value = trial.last->number(objective.metric)) return value;
    if (trial.value && objective.metric == run_->objective().metric) return trial.value;
  }
  if (!window && trial.has_best() && objective == run_->objective()) return trial.best.value;
  std::vector<double> values;
  for (const Report& report : reports(trial.id)) {
    const auto value = report.number(objective.metric);
    if (value && (window || report.violation == 0)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  if (!window)
    return std::ranges::max(values, {}, [&](double value) { return objective.score(value); });
  const std::size_t count = std::min(*window, values.size());
  return std::accumulate(values.end() - static_cast<std::ptrdiff_t>(count), values.end(), 0.0) /
         static_cast<double>(count);
}

std::optional<TrialId> RunView::best_trial(const Objective& objective, std::string_view scope,
                                           bool skip_non_finite) {
  const auto ranked_value = [&](const Trial& trial) {
    const auto value = value_of(trial, objective, scope);
    return value && skip_non_finite && !std::isfinite(*value) ? std::nullopt : value;
  };
  const auto best = best_trials(*run_, objective, ranked_value, 1);
  return best.empty() ? std::nullopt : std::optional(best[0]->id);
}

std::optional<Report> RunView::best_report(TrialId trial, const Objective& objective,
                                           bool kept_checkpoint) {
  const Trial& owner = run_->trial(trial);
  if (objective == run_->objective()) {
    // The state says which report it is, so a live page need not decode them all at each change.
    const KeptCheckpoint* kept = owner.best_checkpoint(objective);
    std::uint64_t sequence = kept_checkpoint ? 0 : owner.best.sequence;
    if (kept != nullptr && (kept_checkpoint || kept->objective_value == owner.best.value))
      sequence = kept->sequence;
    if (sequence == 0) return std::nullopt;
    if (sequence == owner.sequence()) return owner.last;
    history_->catch_up(location_, *run_);
    return history_->report(trial, sequence);
  }
  std::optional<Report> best;
  double best_score = 0;
  for (Report& report : reports(trial)) {
    const double value = report.number(objective.metric).value_or(NAN);
    if (!std::isfinite(value) || report.violation != 0 ||
        (kept_checkpoint && !has_kept_checkpoint(owner, report)))
      continue;
    // Of equals, the first that has a checkpoint is of most use.
    if (!best || objective.score(value) > best_score ||
        (objective.score(value) == best_score && has_kept_checkpoint(owner, report) &&
         !has_kept_checkpoint(owner, *best))) {
      best = std::move(report);
      best_score = objective.score(value);
    }
  }
  return best;
}

std::vector<std::string> RunView::metric_names() const {
  std::set<std::string> names;
  for (const Trial& trial : run_->trials()) {
    if (!trial.last) continue;
    for (const auto& [name, value] : flatten(trial.last->metrics)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace stretto
