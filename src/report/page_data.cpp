#include "report/page_data.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "report/importance.h"
#include "report/summary.h"
#include "state/ranking.h"
#include "state/waiting.h"

namespace stretto {
namespace {

constexpr std::size_t kMostMetrics = 16;
constexpr std::size_t kMostCurveMetrics = 6;

// The objectives, and then other numbers in the order in which they were reported.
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

Value trial_row(const RunState& run, const Trial& trial, const std::vector<std::string>& metrics,
                double reported_at) {
  List parameters;
  for (const Parameter& parameter : run.parameters()) {
    const Value* value = parameter.in(trial.shown_config());
    if (value == nullptr || (value->number() && value->as<bool>() == nullptr)) {
      parameters.push_back(value != nullptr ? *value : Value());
    } else {
      parameters.emplace_back(std::string(cut(to_text(*value), 200)));
    }
  }
  List values;
  for (const std::string& name : metrics) {
    auto value = trial.last ? trial.last->number(name) : std::nullopt;
    if (!value && name == run.objective().metric) value = trial.value;
    values.emplace_back(value.value_or(NAN));
  }
  return List{trial.custom_name.empty() ? run.id_of(trial.id) : trial.custom_name,
              std::string(name_of(trial.status)),
              condition_text(trial),
              static_cast<std::int64_t>(trial.sequence()),
              shortened(trial.last ? trial.last->total_seconds : NAN),
              shortened(reported_at),
              std::move(parameters),
              std::move(values),
              static_cast<std::int64_t>(tier_of(trial)),
              forecast_summary(trial)};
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

Dict page_data(RunView& view, std::optional<RunHistory>& history) {
  const RunState& run = view.state();
  const std::vector<std::string> metrics = metrics_to_show(run);
  std::vector<std::string> drawn = metrics;
  drawn.resize(std::min(drawn.size(), kMostCurveMetrics));
  if (!history || !history->suits(view, drawn)) history.emplace(view, drawn);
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
  for (const Parameter& parameter : run.parameters()) parameters.emplace_back(parameter.name);
  List trials;
  for (const Trial& trial : run.trials())
    trials.push_back(trial_row(run, trial, metrics, history->reported_at(trial.id)));
  List resizes;
  for (const Allocated& resized : run.resizes()) resizes.emplace_back(resize_text(run, resized));
  Dict data = {
      {"summary", run_summary(view)},        {"activity", status_now(view).activity},
      {"modes", std::move(objectives)},      {"metrics", List(metrics.begin(), metrics.end())},
      {"parameters", std::move(parameters)}, {"records", history->records()},
      {"importance", std::move(importance)}, {"resizes", std::move(resizes)}};
  // Moved in: a list in braces would copy them.
  set(data, "trials", std::move(trials));
  set(data, "curves", history->curves());
  set(data, "timeline",
      history->timeline(run.elapsed(view.live() ? unix_now() : run.latest_time())));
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
