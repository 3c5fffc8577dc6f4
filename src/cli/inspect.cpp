// The commands that look at a run, live or finished.

#include <thread>

#include "cli/commands.h"
#include "control/spec_parser.h"
#include "core/error.h"
#include "journal/reader.h"
#include "os/clock.h"
#include "os/files.h"
#include "report/summary.h"
#include "state/instructions.h"
#include "state/ranking.h"
#include "state/waiting.h"
#include "state/winner.h"
#include "view/console.h"
#include "view/findings.h"

namespace stretto {
namespace {

constexpr auto kLookInterval = std::chrono::milliseconds(200);
constexpr std::size_t kReasonsShown = 20;

// Prints what a file has beyond `offset`.
void print_more(const std::string& path, std::FILE* stream, std::size_t& offset) {
  if (file_size(path).value_or(0) <= offset) return;
  const MappedFile file(path);
  const std::string_view more = file.bytes().substr(std::exchange(offset, file.bytes().size()));
  std::fwrite(more.data(), 1, more.size(), stream);
  std::fflush(stream);
}

// The most promising first.
Dict forecasts_of(const RunState& run, std::vector<const Trial*> trials) {
  std::erase_if(trials, [](const Trial* trial) { return forecast_summary(*trial).is_none(); });
  std::ranges::stable_sort(trials, std::greater(), [&](const Trial* trial) {
    return run.objective().score(trial->forecast->expected);
  });
  Dict forecasts;
  for (const Trial* trial : trials)
    forecasts.push_back({run.id_of(trial->id), forecast_summary(*trial)});
  return forecasts;
}

std::string forecast_text(const RunState& run, const Value& forecast) {
  const auto field = [&](std::string_view name) { return brief_text(*forecast.find(name)); };
  return format("was forecast to reach {}={} by report {} (90% interval: {} to {})",
                run.objective().metric, field("expected"), field("iteration"), field("low"),
                field("high"));
}

// A line for each of the first few trials.
void append_lines(std::string& said, const Dict& trials, const auto& text_of) {
  for (const auto& [id, value] : std::span(trials).first(std::min(trials.size(), kReasonsShown)))
    append(said, "{} {}\n", to_text(id), text_of(value));
  if (trials.size() > kReasonsShown)
    append(said, "and {} more; --json has all\n", trials.size() - kReasonsShown);
}

}  // namespace

Objective objective_asked(const RunState& run, const std::string& metric, const std::string& mode) {
  const Objective& own = run.objective();
  const bool is_own = metric.empty() || metric == own.metric;
  Objective asked{is_own ? own.metric : metric,
                  mode.empty() && is_own ? own.mode : parse_mode(mode)};
  require(asked.complete(), "Say what is best, as in --metric loss --mode min.");
  return asked;
}

int status_command(const Words& words) {
  bool json = false;
  const RunView view = RunView::open(run_named_in(parse_arguments(
      {"status FOLDER",
       "Shows how far a run has come, and its leading trials.",
       {json_option(json)},
       "stretto status results/sweep\nstretto status results/sweep --json | jq .counts"},
      words)));
  if (json) {
    print_json(run_summary(view));
    return kSuccess;
  }
  const Status status = status_now(view);
  Words lines = {
      format("{}: {}. {} ({}).", status.name, state_of(view), status.progress, status.activity),
      status.front};
  if (status.trials.size() > 1)
    std::ranges::copy(table_lines(status.trials, 160), std::back_inserter(lines));
  lines.insert(lines.end(), {status.best, status.queue});
  if (const std::string count = findings_count_text(view.state()); !count.empty())
    lines.push_back(
        format("{}: {}", count, shell_line({"stretto", "why", view.location().path()})));
  std::erase(lines, "");
  print(join(lines, "\n"));
  return kSuccess;
}

int why_command(const Words& words) {
  bool json = false;
  const Words named = parse_arguments(
      {"why FOLDER [TRIAL]",
       "Says why trials wait or have failed and what the scheduler expects of them, and gives the\n"
       "problems found in the run, with their fixes. TRIAL is an id, a number, or \"best\".",
       {json_option(json)},
       "stretto why results/sweep\nstretto why results/sweep 12"},
      words);
  const RunView view = RunView::open(run_named_in(named, 2));
  const RunState& run = view.state();
  const std::string queue = status_now(view).queue;
  const Trial* only = named.size() > 1 ? &trial_named(run, named[1]) : nullptr;
  std::vector<const Trial*> asked;
  Dict waiting;
  Dict failed;
  for (const Trial& trial : run.trials()) {
    if (only != nullptr && only != &trial) continue;
    asked.push_back(&trial);
    if (std::string reason = waiting_reason(run, trial, view.live()); !reason.empty())
      waiting.push_back({run.id_of(trial.id), std::move(reason)});
    if (trial.status == TrialStatus::failed && trial.failure)
      failed.push_back({run.id_of(trial.id), trial.failure->summary()});
  }
  const Dict forecasts = forecasts_of(run, std::move(asked));
  if (json) {
    print_json(Dict{{"state", state_of(view)},
                    {"queue", queue},
                    {"waiting", waiting},
                    {"failed", failed},
                    {"forecasts", forecasts},
                    {"findings", findings_of(run)}});
    return kSuccess;
  }
  std::string said;
  if (const auto& ended = run.ended(); ended && !ended->message.empty())
    append(said, "The run has stopped: {}\n", trimmed(ended->message));
  for (const Finding& finding : run.findings()) said += finding_text(run, finding);
  append_lines(said, failed, [](const Value& why) { return "failed: " + to_text(why); });
  append_lines(said, waiting, [](const Value& why) { return to_text(why); });
  append_lines(said, forecasts, [&](const Value& it) { return forecast_text(run, it); });
  if (!queue.empty()) append(said, "{}.\n", queue);
  print(said.empty() ? "Nothing waits, nothing has failed, and there are no findings."
                     : printable(said));
  return kSuccess;
}

int best_command(const Words& words) {
  bool json = false;
  std::string metric;
  std::string mode;
  std::string scope = "all";
  RunView view = RunView::open(run_named_in(parse_arguments(
      {"best FOLDER",
       "Shows the best report and its checkpoint. With another --scope, it shows the best trial's\n"
       "last report. The exit status is 1 if no trial has a value yet.",
       {text_option("metric", "NAME", "The reported value to rank by, in place of the run's metric",
                    metric),
        text_option("mode", "min|max", "Whether less or more is better, in place of the run's mode",
                    mode),
        text_option("scope", "SCOPE",
                    "Which of a trial's reports count: last, all (the best of them), avg, "
                    "last-5-avg or last-10-avg (all)",
                    scope),
        json_option(json)},
       "stretto best results/sweep\nstretto best results/sweep --json | jq -r .checkpoint"},
      words)));
  const RunState& run = view.state();
  const Objective objective = objective_asked(run, metric, mode);
  const auto best = view.best_trial(objective, scope, true);
  if (!best) {
    std::string why = unmet_constraints(run);
    if (why.empty())
      why = format("No trial has a value of '{}'. Reported so far: {}.", objective.metric,
                   join_some(view.metric_names(), 20));
    std::fputs(printable(why + "\n").c_str(), stderr);
    return kTrialsFailed;
  }
  const Trial& trial = run.trial(*best);
  const Value summary =
      scope == "all" ? best_report_summary(view, trial, objective) : trial_summary(view, trial);
  if (json) {
    print_json(summary);
    return kSuccess;
  }
  std::string said;
  for (const auto& [name, value] : *summary.as<Dict>()) {
    const bool nested = value.as<Dict>() != nullptr;
    if (!value.is_none())
      append(said, "{}:{}\n", to_text(name), nested ? "" : " " + to_text(value));
    for (const auto& [inner, leaf] : nested ? flatten(value) : FlatItems())
      append(said, "  {}: {}\n", inner, to_text(*leaf));
  }
  if (const Value* value = summary.find("value");
      value != nullptr && *value != *summary.find("last_value"))
    append(said, "The trial's last {} is worse than this report's.\n", objective.metric);
  if (trial.rerun_of) said += winner_text(run);
  print(printable(said));
  return kSuccess;
}

int logs_command(const Words& words) {
  bool follow = false;
  bool json = false;
  const Words names =
      parse_arguments({"logs FOLDER [TRIAL]",
                       "Prints a trial's output. TRIAL is an id, a number or \"best\"; without it, "
                       "the first trial that\nhas failed, or else the newest.",
                       {switch_option("follow", "Go on printing until the trial has ended", follow),
                        json_option(json)},
                       "stretto logs results/sweep 7\nstretto logs results/sweep best --follow"},
                      words);
  const RunLocation location = run_named_in(names, 2);
  RunView view = RunView::open(location);
  const auto& trials = view.state().trials();
  const auto failed = std::ranges::find(trials, TrialStatus::failed, &Trial::status);
  const std::size_t usual = failed != trials.end() ? index_of(failed->id) : trials.size() - 1;
  const Trial& trial =
      trial_named(view.state(), names.size() > 1 ? names[1] : std::to_string(usual));
  const auto paths = output_paths(view, trial);
  if (json) {
    print_json(Dict{{"trial", view.state().id_of(trial.id)},
                    {"stdout", read_file(paths[0]).value_or("")},
                    {"stderr", read_file(paths[1]).value_or("")}});
    return kSuccess;
  }
  if (names.size() == 1)
    std::fputs(format("Trial {}:\n", view.state().id_of(trial.id)).c_str(), stderr);
  std::array<std::size_t, 2> offsets{};
  for (bool more = true; more;) {
    view.catch_up();
    more = follow && view.live() && !trial.is_final();
    // The driver writes output out a moment after it has recorded the trial's end.
    if (follow) std::this_thread::sleep_for(kLookInterval);
    print_more(paths[0], stdout, offsets[0]);
    if (paths[1] != paths[0]) print_more(paths[1], stderr, offsets[1]);
  }
  return kSuccess;
}

}  // namespace stretto
