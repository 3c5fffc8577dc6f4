#include "view/status.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "journal/layout.h"
#include "state/ranking.h"
#include "state/waiting.h"
#include "view/front.h"
#include "view/parameters.h"

namespace stretto {
namespace {

constexpr std::size_t kLeadersShown = 5;
constexpr std::size_t kRowsShown = 8;
constexpr std::size_t kMetricsShown = 3;
// A live view is drawn several times a second, on the loop that answers reports.
constexpr std::size_t kMostTrialsForLiveFront = 2000;

std::string values_text(const RunState& run, const Value& config) {
  std::vector<std::string> parts;
  for (const ParameterColumn& column : parameter_columns(run.settings().space)) {
    if (const auto value = column.in(config))
      parts.push_back(format("{}={}", column.name(), brief_text(*value)));
  }
  return printable(join_some(parts, 12));
}

std::string best_text(const RunState& run, const Trial& trial) {
  const BestReport& best = trial.best;
  std::string line = format("Best {}: {} in {}", printable(run.objective().metric),
                            brief_text(best.value), run.id_of(trial.id));
  if (trial.value != best.value) {
    append(line, " at iteration {} (its last, {}, is worse: {})", best.sequence, trial.sequence(),
           brief_text(trial.value.value_or(NAN)));
  }
  if (tier_of(trial) > 0) append(line, ", a {} trial", name_of(trial.outcome()));
  const std::string parameters = values_text(run, trial.config_at(best.sequence));
  return parameters.empty() ? line : format("{}, with {}", line, parameters);
}

std::string front_text(const RunState& run, std::size_t on_front, std::size_t shown) {
  return format("Pareto front of {}: {}{}", printable(objectives_text(objectives_of(run))),
                count_of(static_cast<double>(on_front), "trial"),
                shown < on_front ? format(", of which {} are shown", shown) : "");
}

std::vector<const Trial*> with_active_trials(const RunState& run, std::vector<const Trial*> shown) {
  const auto add = [&](const Trial& trial) {
    if (shown.size() < kRowsShown && std::ranges::find(shown, &trial) == shown.end())
      shown.push_back(&trial);
  };
  const bool ranked = !shown.empty();
  for (const TrialId id : run.running()) add(run.trial(id));
  const auto& trials = run.trials();
  for (std::size_t index = trials.size() - std::min(trials.size(), kRowsShown);
       !ranked && index < trials.size(); ++index)
    add(trials[index]);
  return shown;
}

std::vector<std::string> metric_columns(const RunState& run,
                                        const std::vector<const Trial*>& shown) {
  std::vector<std::string> names;
  if (!run.objective().metric.empty()) names.push_back(run.objective().metric);
  for (const Objective& objective : objectives_of(run)) {
    if (std::ranges::count(names, objective.metric) == 0) names.push_back(objective.metric);
  }
  for (const Trial* trial : shown) {
    if (!trial->last) continue;
    for (const auto& [name, value] : flatten(trial->last->metrics)) {
      if (names.size() < kMetricsShown && value->number() &&
          std::ranges::find(names, name) == names.end())
        names.push_back(name);
    }
  }
  return names;
}

std::string metric_cell(const RunState& run, const Trial& trial, const std::string& name) {
  if (!trial.last) return "";
  if (const Value* value = trial.last->metrics.find(name)) return brief_text(*value);
  const auto number = name == run.objective().metric ? trial.value : trial.last->number(name);
  return number ? brief_text(*number) : "";
}

std::string parameter_cell(const std::vector<ParameterColumn>& known, const Trial& trial,
                           const std::string& name) {
  const auto column = std::ranges::find(known, name, &ParameterColumn::name);
  if (column != known.end()) return brief_text(column->in(trial.shown_config()).value_or(""));
  const Value* value = trial.shown_config().find(name);
  return value != nullptr ? brief_text(*value) : "";
}

Table trial_table(const RunState& run, const std::vector<const Trial*>& shown, Columns columns,
                  bool is_over) {
  if (columns.metrics.empty()) columns.metrics = metric_columns(run, shown);
  const std::vector<ParameterColumn> known = parameter_columns(run.settings().space);
  if (columns.parameters.empty()) {
    // The parameters of branches that none of these trials took would only take up room.
    for (const ParameterColumn& column : known) {
      if (std::ranges::any_of(shown, [&](const Trial* trial) {
            return column.parameter.in(trial->shown_config()) != nullptr;
          }))
        columns.parameters.push_back(column.name());
    }
  }
  Table table = {{"trial", "status", "iter", "time"}};
  for (const std::string& name : columns.metrics) table[0].push_back(brief_text(name));
  for (const std::string& name : columns.parameters) table[0].push_back(brief_text(name));
  for (const Trial* trial : shown) {
    auto& row = table.emplace_back();
    row = {trial->custom_name.empty() ? run.id_of(trial->id) : brief_text(trial->custom_name),
           is_over && !trial->is_final() ? std::string(name_of(outcome_in(run, *trial)))
                                         : condition_text(*trial),
           std::to_string(trial->sequence()),
           trial->last ? duration_text(trial->last->total_seconds) : ""};
    for (const std::string& name : columns.metrics) row.push_back(metric_cell(run, *trial, name));
    for (const std::string& name : columns.parameters)
      row.push_back(parameter_cell(known, *trial, name));
  }
  return table;
}

void add_progress(Status& status, const RunState& run, double now, std::size_t done_before,
                  bool is_over) {
  const auto done = static_cast<double>(run.done_count());
  const double elapsed = run.elapsed(now);
  std::optional<double> left;
  if (const auto planned = run.total_trials()) {
    const auto total = static_cast<double>(*planned);
    status.fraction = done / total;
    status.progress = format("{:.0f}/{}", done, count_of(total, "trial"));
    const double done_here = done - static_cast<double>(done_before);
    if (done_here > 0 && done < total) left = (now - run.started_at()) / done_here * (total - done);
  } else {
    status.progress = count_of(done, "trial");
  }
  if (const auto& budget = run.settings().time_budget_s) {
    status.fraction = std::max(status.fraction.value_or(0), std::min(elapsed / *budget, 1.0));
    left = std::min(left.value_or(*budget), *budget - elapsed);
  }
  append(status.progress, ", {}", duration_text(elapsed));
  if (left && !is_over)
    append(status.progress, ", about {} left", duration_text(std::max(std::round(*left), 1.0)));
}

std::string activity_text(const RunState& run, bool is_over) {
  std::vector<std::string> parts;
  for (const auto& [status, word] :
       {std::pair{TrialStatus::running, "running"}, {TrialStatus::paused, "paused"}}) {
    if (run.count(status) > 0 && !is_over)
      parts.push_back(format("{} {}", run.count(status), word));
  }
  for (const auto& [outcome, count] : count_outcomes(run)) {
    if (count > 0 && (is_over || outcome != Outcome::unfinished))
      parts.push_back(format("{} {}", count, name_of(outcome)));
  }
  std::string activity = parts.empty() ? "Starting" : join(parts, ", ");
  if (is_over) return activity;
  parts.clear();
  const Resources available = run.cluster().available();
  for (const Amount& total : run.cluster().total().amounts) {
    const Amount used{total.name, total.units - available.units(total.name)};
    if (total.name == kMemory && used.units == 0) continue;
    parts.push_back(format("{} of {}", quantity_text(used), describe(total)));
  }
  return parts.empty() ? activity : format("{}; using {}", activity, join(parts, ", "));
}

std::string bar(double fraction, bool colour) {
  constexpr int kCells = 24;
  const int filled = static_cast<int>(fraction * kCells);
  std::string out = colour ? "\x1b[32m" : "";
  for (int cell = 0; cell < kCells; ++cell) {
    if (colour && cell == filled) out += "\x1b[0m\x1b[2m";
    out += cell < filled ? "━" : "─";
  }
  return out + (colour ? "\x1b[0m" : "");
}

}  // namespace

std::string condition_text(const Trial& trial) {
  if (trial.order == Order::hold && !trial.is_final())
    return trial.status == TrialStatus::running ? "running (to pause)" : "paused (by you)";
  switch (trial.status) {
    case TrialStatus::pending: return "queued";
    case TrialStatus::running:
      return trial.resized ? format("running ({})", describe(*trial.resized)) : "running";
    case TrialStatus::paused: return trial.suspension ? "paused (in memory)" : "paused";
    case TrialStatus::failed: return format("failed ({})", name_of(trial.failure->kind));
    case TrialStatus::terminated: break;
  }
  if (trial.outcome() != Outcome::interrupted) return std::string(name_of(trial.outcome()));
  return format("interrupted ({})", name_of(trial.stop_reason));
}

std::string parameters_text(const RunState& run, const Trial& trial) {
  return values_text(run, trial.shown_config());
}

std::string best_checkpoint_text(const RunState& run, const std::string& folder) {
  const Trial* trial = trial_with_best_report(run);
  const auto* kept = trial == nullptr ? nullptr : trial->best_checkpoint(run.objective());
  if (kept == nullptr) return "";
  const std::string path = format("{}/{}", trial->path_in(folder), checkpoint_name(kept->index));
  if (kept->objective_value == trial->best.value) return "Its checkpoint: " + path;
  return format("That report has no checkpoint. The trial's best has {}: {}",
                brief_text(kept->objective_value), path);
}

Status status_of(const RunState& run, const Columns& columns, double now, std::size_t done_before,
                 bool was_killed) {
  const bool is_over = run.ended() || was_killed;
  Status status{.name = printable(run.settings().name), .activity = activity_text(run, is_over)};
  add_progress(status, run, now, done_before, is_over);
  std::vector<const Trial*> best = leaders(run, kLeadersShown);
  if (const Trial* first = trial_with_best_report(run)) {
    status.best = best_text(run, *first);
    std::erase(best, first);
    best.insert(best.begin(), first);
  }
  std::vector<const Trial*> front;
  if (run.ended() || run.trials().size() <= kMostTrialsForLiveFront) front = front_of(run);
  if (!front.empty()) {
    best = evenly_spread(front, run.ended() ? kRowsShown : kLeadersShown);
    status.front = front_text(run, front.size(), best.size());
  }
  status.trials = trial_table(run, with_active_trials(run, best), columns, is_over);
  if (!run.ended()) status.queue = queue_summary(run, true);
  return status;
}

std::string terminal_frame(const Status& status, std::size_t width, std::size_t height,
                           bool colour) {
  const auto styled = [&](std::string_view code, const std::string& line) {
    return colour ? format("\x1b[{}m{}\x1b[0m", code, line) : line;
  };
  std::vector<std::string> lines = {
      status.fraction ? format("{} {}", bar(*status.fraction, colour), status.progress)
                      : status.progress};
  if (!status.best.empty()) lines.push_back(styled("1", status.best));
  if (!status.front.empty()) lines.push_back(styled("1", status.front));
  std::vector<std::string> table = table_lines(status.trials, width);
  // A frame taller than the screen cannot be erased.
  const std::size_t other_lines = status.front.empty() ? 5 : 6;
  table.resize(std::min(table.size(), height - std::min(height, other_lines)));
  if (table.size() > 1) {
    table[0] = styled("2", table[0]);
    lines.insert(lines.end(), table.begin(), table.end());
  }
  lines.push_back(status.activity);
  if (!status.queue.empty()) lines.push_back(styled("2", status.queue));
  return join(lines, "\n") + "\n";
}

std::string notebook_html(const Status& status) {
  std::string html = format("<div><p><b>{}</b> ", escape_html(status.name));
  if (status.fraction) append(html, R"(<progress value="{:.3f}"></progress> )", *status.fraction);
  append(html, "{}</p>", escape_html(status.progress));
  for (const std::string& line : {status.best, status.front}) {
    if (!line.empty()) append(html, "<p><b>{}</b></p>", escape_html(line));
  }
  append(html, "{}<p>{}<br>{}</p></div>", table_html(status.trials), escape_html(status.activity),
         escape_html(status.queue));
  return html;
}

std::string resize_text(const RunState& run, const Allocated& resized) {
  return format("{} goes from {} to {}: {}.", run.id_of(resized.trial),
                describe(resized.former.value_or(Request())), describe(resized.request),
                resized.reason);
}

}  // namespace stretto
