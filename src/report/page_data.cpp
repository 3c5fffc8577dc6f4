#include "report/page_data.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "os/files.h"
#include "report/importance.h"
#include "report/summary.h"
#include "state/ranking.h"
#include "state/waiting.h"
#include "state/winner.h"
#include "view/findings.h"
#include "view/front.h"

namespace stretto {
namespace {

constexpr std::size_t kMostMetrics = 16;
constexpr std::size_t kMostCurveMetrics = 6;
constexpr std::size_t kResizesShown = 5;
constexpr std::size_t kMostFindingBytes = std::size_t{32} << 10U;

std::vector<std::string> metrics_to_show(const RunState& run) {
  std::vector<std::string> names;
  for (const Objective& objective : objectives_of(run)) names.push_back(objective.metric);
  for (const Trial& trial : run.trials()) {
    if (!trial.last) continue;
    for (const auto& [name, value] : flatten(trial.last->metrics)) {
      if (names.size() < kMostMetrics && value->number() && name != "done" &&
          std::ranges::find(names, name) == names.end())
        names.push_back(name);
    }
  }
  return names;
}

// It is made from the state alone: best_report_summary() may load every report of the run.
Value best_for_page(const RunState& run) {
  const Trial* trial = trial_with_best_report(run);
  if (trial == nullptr) return {};
  Dict best = {{"number", std::int64_t{index_of(trial->id)}},
               {"value", trial->best.value},
               {"last_value", trial->value.value_or(NAN)}};
  if (const KeptCheckpoint* saved = trial->best_checkpoint(run.objective())) {
    set(best, "checkpoint", checkpoint_name(saved->index));
    set(best, "checkpoint_iteration", static_cast<std::int64_t>(saved->sequence));
  }
  return best;
}

// Without their trials, of which there may be very many.
List findings_for_page(const RunState& run) {
  List findings;
  for (const Finding& finding : run.findings()) {
    findings.emplace_back(Dict{{"code", finding.code},
                               {"evidence", finding.evidence},
                               {"fix", finding.fix},
                               {"details", std::string(cut(finding.details, kMostFindingBytes))},
                               {"resolution", resolution_of(run, finding)}});
  }
  return findings;
}

Dict summary_for_page(const RunView& view) {
  const RunState& run = view.state();
  std::uint64_t reports = 0;
  for (const Trial& trial : run.trials()) reports += trial.sequence();
  Dict summary = run_progress(view);
  summary.insert(summary.end(), {{"best", best_for_page(run)},
                                 {"findings", findings_for_page(run)},
                                 {"winner", run.ended() ? winner_text(run) : ""},
                                 {"unmet", unmet_constraints(run)},
                                 {"activity", status_now(view).activity},
                                 {"trials", std::ssize(run.trials())},
                                 {"done", static_cast<std::int64_t>(run.done_count())},
                                 {"reports", static_cast<std::int64_t>(reports)}});
  return summary;
}

Dict front_for_page(const RunState& run, const KeptTrials& kept) {
  const std::vector<const Trial*> front = front_of(run);
  List numbers;
  for (const Trial* trial : front) {
    if (is_among(kept, trial->id)) numbers.emplace_back(std::int64_t{index_of(trial->id)});
  }
  return {{"count", std::ssize(front)}, {"trials", std::move(numbers)}};
}

Dict resizes_for_page(const RunState& run) {
  const std::vector<Allocated>& all = run.resizes();
  List latest;
  for (std::size_t at = all.size() - std::min(all.size(), kResizesShown); at < all.size(); ++at)
    latest.emplace_back(resize_text(run, all[at]));
  return {{"count", std::ssize(all)}, {"latest", std::move(latest)}};
}

std::string tail_of(const std::string& path, std::size_t bytes) {
  if (bytes == 0 || file_size(path).value_or(0) == 0) return "";
  const MappedFile file(path);
  const std::string_view all = file.bytes();
  return all.size() <= bytes
             ? std::string(all)
             : format("(the last {} of {})\n{}", bytes_text(static_cast<double>(bytes)),
                      bytes_text(static_cast<double>(all.size())), all.substr(all.size() - bytes));
}

}  // namespace

TrialRows::TrialRows(const RunState& state)
    : run(state),
      parameters(parameter_columns(state.settings().space)),
      metrics(metrics_to_show(state)) {}

Value TrialRows::row_of(const Trial& trial, double reported_at) const {
  List config;
  for (const ParameterColumn& parameter : parameters) {
    const auto value = parameter.in(trial.shown_config());
    if (!value || (value->number() && value->as<bool>() == nullptr)) {
      config.push_back(value.value_or(Value()));
    } else {
      config.emplace_back(std::string(cut(to_text(*value), 200)));
    }
  }
  List values;
  for (const std::string& name : metrics) {
    auto value = trial.last ? trial.last->number(name) : std::nullopt;
    if (!value && name == run.objective().metric) value = trial.value;
    values.emplace_back(value.value_or(NAN));
  }
  return List{std::int64_t{index_of(trial.id)},
              trial.custom_name.empty() ? run.id_of(trial.id) : trial.custom_name,
              std::string(name_of(trial.status)),
              condition_text(trial),
              static_cast<std::int64_t>(trial.sequence()),
              shortened(trial.last ? trial.last->total_seconds : NAN),
              shortened(reported_at),
              std::move(config),
              std::move(values),
              static_cast<std::int64_t>(tier_of(trial)),
              forecast_summary(trial),
              !trial.meets_constraints()};
}

Dict page_data(RunView& view, std::optional<RunHistory>& history, const KeptTrials& kept) {
  const RunState& run = view.state();
  const TrialRows rows(run);
  std::vector<std::string> drawn = rows.metrics;
  drawn.resize(std::min(drawn.size(), kMostCurveMetrics));
  if (!history || !history->suits(view, drawn)) history.emplace(view, drawn, kept);
  history->catch_up(view);
  List objectives;
  Value importance;
  for (const Objective& objective : objectives_of(run)) {
    if (const auto found = objectives.empty() ? importance_of(run, objective) : std::nullopt)
      importance = Dict{{"shares", List(found->shares.begin(), found->shares.end())},
                        {"explained", found->explained}};
    objectives.emplace_back(std::string(name_of(objective.mode)));
  }
  List parameters;
  for (const ParameterColumn& column : rows.parameters) parameters.emplace_back(column.name());
  List trials;
  for (const Trial& trial : run.trials()) {
    if (is_among(kept, trial.id))
      trials.push_back(rows.row_of(trial, history->reported_at(trial.id)));
  }
  Dict data = {{"summary", summary_for_page(view)},
               {"modes", std::move(objectives)},
               {"metrics", List(rows.metrics.begin(), rows.metrics.end())},
               {"parameters", std::move(parameters)},
               {"records", history->records()},
               {"instructions", history->instructions()},
               {"importance", std::move(importance)},
               {"front", front_for_page(run, kept)},
               {"resizes", resizes_for_page(run)}};
  // Moved in: a list in braces would copy them.
  set(data, "trials", std::move(trials));
  set(data, "curves", history->curves());
  set(data, "timeline", history->timeline(seconds_of(view)));
  return data;
}

Value trial_details(const RunView& view, TrialId id, std::size_t log_bytes) {
  const Trial& trial = view.state().trial(id);
  Value details = trial_summary(view, trial);
  Dict& fields = *details.as<Dict>();
  List checkpoints;
  for (const KeptCheckpoint& kept : trial.checkpoints)
    checkpoints.emplace_back(
        List{checkpoint_name(kept.index), static_cast<std::int64_t>(kept.sequence)});
  const auto paths = output_paths(view, trial);
  fields.insert(fields.end(),
                {{"checkpoints", std::move(checkpoints)},
                 {"waiting", waiting_reason(view.state(), trial, view.live())},
                 {"stdout", tail_of(paths[0], log_bytes)},
                 {"stderr", paths[1] == paths[0] ? "" : tail_of(paths[1], log_bytes)}});
  return details;
}

}  // namespace stretto
