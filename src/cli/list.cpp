// stretto list.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <thread>

#include "cli/commands.h"
#include "cli/run_names.h"
#include "core/error.h"
#include "os/clock.h"
#include "os/files.h"
#include "report/summary.h"
#include "state/ranking.h"
#include "view/table.h"

namespace stretto {
namespace {

struct ListedRun {
  // The commands take this for the run, from the storage folder.
  std::string name;
  RunLocation location;
  std::string state = "unreadable";
  std::string trouble;
  std::string trainable;
  std::size_t trials = 0;
  std::size_t ended = 0;
  std::size_t done = 0;
  std::size_t failed = 0;
  std::optional<std::uint64_t> planned;
  Objective objective;
  std::optional<double> best;
  double seconds = 0;
  // Unix time of the latest entry.
  double updated = 0;
};

void add_runs_of(const std::string& folder, const std::string& name, std::vector<ListedRun>& runs) {
  try {
    const std::uint32_t newest = newest_run(folder);
    runs.push_back({name, {folder, newest}});
    for (std::uint32_t run = 1; run < newest; ++run) {
      if (const RunLocation earlier{folder, run}; path_exists(earlier.segment_path(1)))
        runs.push_back({RunLocation{name, run}.own_path(), earlier});
    }
  } catch (const Error& error) {
    runs.push_back({.name = name, .location = {folder}, .trouble = error.what()});
  }
}

// A run's name may have a slash, as in "images/first", so the search goes one folder deeper.
void find_runs(const std::string& storage, const std::string& group, std::vector<ListedRun>& runs) {
  const std::string parent = format("{}/{}", storage, group);
  for (const std::string& entry :
       group.empty() ? list_directory(parent) : try_list_directory(parent)) {
    if (entry.starts_with('.')) continue;
    if (holds_run(parent + entry)) {
      add_runs_of(parent + entry, group + entry, runs);
    } else if (group.empty()) {
      find_runs(storage, entry + "/", runs);
    }
  }
}

void read_listed(ListedRun& listed) {
  if (!listed.trouble.empty()) return;
  try {
    const RunView view = RunView::open(listed.location);
    const RunState& run = view.state();
    listed.trainable = run.settings().trainable;
    listed.trials = run.trials().size();
    listed.failed = run.count(TrialStatus::failed);
    listed.ended = run.ended_count();
    listed.done = run.done_count();
    listed.planned = run.total_trials();
    listed.objective = run.objective();
    if (const Trial* best = trial_with_best_report(run)) listed.best = best->best.value;
    listed.seconds = seconds_of(view);
    listed.updated = run.latest_time();
    listed.state = state_of(view);
  } catch (const std::exception& error) {
    listed.trouble = error.what();
  }
}

// Threads also hide the waits of a network file system.
void read_all_listed(std::vector<ListedRun>& runs) {
  constexpr std::size_t kReaders = 4;
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> readers;
  while (readers.size() < std::min(kReaders, runs.size())) {
    readers.emplace_back([&] {
      for (std::size_t at = next++; at < runs.size(); at = next++) read_listed(runs[at]);
    });
  }
}

std::string age_text(double seconds) {
  for (const auto& [unit, length] : {std::pair{"d", 86400.0}, {"h", 3600.0}, {"min", 60.0}}) {
    if (seconds >= length) return format("{} {} ago", std::floor(seconds / length), unit);
  }
  return "just now";
}

Words listed_row(const ListedRun& run) {
  if (!run.trouble.empty()) return {run.name, run.state, "", "", "", "", "", ""};
  return {run.name,
          run.state,
          run.planned ? format("{}/{}", run.done, *run.planned) : std::to_string(run.done),
          run.failed > 0 ? std::to_string(run.failed) : "",
          run.best ? format("{}={}", run.objective.metric, brief_text(*run.best)) : "",
          duration_text(run.seconds),
          age_text(unix_now() - run.updated),
          std::string(cut(run.trainable, 40))};
}

Value listed_summary(const ListedRun& run) {
  const std::string& folder = run.location.folder;
  const bool is_earlier = run_named_by(run.name).run > 0;
  Dict fields = {{"name", run.name},
                 {"path", is_earlier ? run.location.own_path() : folder},
                 {"state", run.state}};
  if (!run.trouble.empty()) {
    set(fields, "error", run.trouble);
    return fields;
  }
  const auto whole = [](std::uint64_t count) { return Value(static_cast<std::int64_t>(count)); };
  const bool ranks = run.objective.complete();
  fields.insert(fields.end(),
                {{"trainable", run.trainable},
                 {"trials", whole(run.trials)},
                 {"ended_trials", whole(run.ended)},
                 {"failed_trials", whole(run.failed)},
                 {"planned_trials", run.planned ? whole(*run.planned) : Value()},
                 {"metric", ranks ? Value(run.objective.metric) : Value()},
                 {"mode", ranks ? Value(std::string(name_of(run.objective.mode))) : Value()},
                 {"best", run.best ? Value(*run.best) : Value()},
                 {"seconds", run.seconds},
                 {"updated", run.updated}});
  return fields;
}

}  // namespace

int list_command(const Words& words) {
  bool json = false;
  const Words named = parse_arguments(
      {"list [STORAGE]",
       "Shows the runs in a storage folder, by default ~/ray_results, with the latest last.",
       {json_option(json)},
       "stretto list\nstretto list results --json | jq -r '.[] | select(.state == "
       "\"killed\").path'"},
      words);
  if (named.size() > 1) fail(ErrorKind::invalid, "'{}' is one word too many.", named.back());
  const std::string storage = storage_named(named.empty() ? "" : named[0]);
  require(named.empty() || path_exists(storage + "/."), "There is no folder {}.", storage);
  std::vector<ListedRun> runs;
  if (holds_run(storage)) {
    add_runs_of(storage, std::filesystem::path(storage).filename(), runs);
  } else {
    find_runs(storage, "", runs);
  }
  read_all_listed(runs);
  std::ranges::stable_sort(runs, {}, [](const ListedRun& run) {
    return std::pair(run.state == "running", run.updated);
  });
  if (json) {
    List summaries;
    std::ranges::transform(runs, std::back_inserter(summaries), listed_summary);
    print_json(summaries);
    return kSuccess;
  }
  if (runs.empty()) {
    print(printable(format("There are no runs in {}.", storage)));
    return kSuccess;
  }
  Table table = {{"name", "state", "trials", "failed", "best", "took", "active", "trainable"}};
  std::ranges::transform(runs, std::back_inserter(table), listed_row);
  Words lines = table_lines(table, SIZE_MAX);
  for (const ListedRun& run : runs) {
    if (!run.trouble.empty()) lines.push_back(printable(format("{}: {}", run.name, run.trouble)));
  }
  print(join(lines, "\n"));
  return kSuccess;
}

}  // namespace stretto
