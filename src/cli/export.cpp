// stretto export.
#include <algorithm>

#include "cli/commands.h"
#include "core/error.h"
#include "core/json.h"
#include "os/files.h"
#include "results/csv.h"
#include "results/result.h"
#include "state/ranking.h"

namespace stretto {
namespace {

Value exported(const RunState& run, const Trial& trial, const Report* report) {
  Dict fields = {{"trial_id", run.id_of(trial.id)},
                 {"status", std::string(name_of(trial.status))},
                 {"outcome", std::string(name_of(outcome_in(run, trial)))}};
  if (report != nullptr) {
    for (Item& item : result_of(*report, origin_of(run, trial.id, report->node))) {
      if (item.key == Value("status") || item.key == Value("outcome"))
        item.key = "reported_" + to_text(item.key);
      if (item.key != Value("trial_id")) fields.push_back(std::move(item));
    }
  }
  set(fields, "config", report != nullptr ? trial.config_at(report->sequence) : trial.config);
  if (trial.status == TrialStatus::failed && trial.failure)
    set(fields, "failure", trial.failure->summary());
  return fields;
}

}  // namespace

int export_command(const Words& words) {
  std::string style;
  std::string output;
  bool every_report = false;
  bool json = false;
  RunView view = RunView::open(run_named_in(parse_arguments(
      {"export FOLDER",
       "Writes a row for each trial, with its last report and its config. In CSV, text that "
       "a\nspreadsheet would take for a formula gets an apostrophe before it.",
       {text_option("format", "csv|jsonl", "CSV, or JSON Lines (by the file's ending, or else csv)",
                    style),
        text_option("output", "FILE", "Write to this file, and not to standard output", output),
        switch_option("all", "A row for every report", every_report),
        switch_option("json", "The same as --format jsonl", json)},
       "stretto export results/sweep --output trials.csv\nstretto export results/sweep --all "
       "--json | jq .loss"},
      words)));
  if (style.empty())
    style = json || output.ends_with(".jsonl") || output.ends_with(".json") ? "jsonl" : "csv";
  require(style == "csv" || style == "jsonl", "--format must be csv or jsonl, not '{}'.", style);
  const RunState& run = view.state();
  CsvAppender csv;
  std::string lines;
  const auto add = [&](const Trial& trial, const Report* report) {
    const Value fields = exported(run, trial, report);
    if (style == "csv")
      csv.add(flatten(fields));
    else
      lines += strict_json(fields) + "\n";
  };
  for (const Trial& trial : run.trials()) {
    if (!every_report) add(trial, trial.last ? &*trial.last : nullptr);
    for (const Report& report : every_report ? view.reports(trial.id) : std::vector<Report>())
      add(trial, &report);
  }
  if (style == "csv") lines = csv.take_whole("");
  if (output.empty()) {
    print(lines);
    return kSuccess;
  }
  // Without the mark, Excel does not take a file for UTF-8.
  const bool needs_mark =
      style == "csv" && std::ranges::any_of(lines, [](unsigned char byte) { return byte >= 0x80; });
  write_file(output, needs_mark ? "\xEF\xBB\xBF" + lines : lines);
  return kSuccess;
}

}  // namespace stretto
