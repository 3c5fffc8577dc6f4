// stretto clean.
#include "control/clean.h"

#include <algorithm>
#include <cstdio>

#include "cli/commands.h"
#include "core/error.h"
#include "os/terminal.h"
#include "state/ranking.h"
#include "view/table.h"

namespace stretto {
namespace {

CleanRule::Keep parse_keep(const std::string& written) {
  using enum CleanRule::Keep;
  if (written == "best") return best;
  if (written == "last") return last;
  require(written == "best,last" || written == "last,best", "It must be best, last or best,last.");
  return best_and_last;
}

// The reason's key in JSON, and the words for it.
std::pair<std::string, std::string> names_of(SpareReason reason) {
  switch (reason) {
    case SpareReason::best: return {"best", "the run's best"};
    case SpareReason::unfinished: return {"unfinished", "of trials that have not ended"};
    case SpareReason::restorable: return {"restorable", "that a restore could go on from"};
    case SpareReason::cloned: return {"cloned", "that clones go on from"};
    case SpareReason::superseded: break;
  }
  return {"superseded", "of reports that a restore has replaced"};
}

std::string amount_of(const CleanPlan& plan) {
  return format("{} ({})", count_of(static_cast<double>(plan.removals.size()), "checkpoint"),
                bytes_text(static_cast<double>(plan.bytes())));
}

// "0-3, 5".
std::string ranges_text(const std::vector<std::uint32_t>& numbers) {
  Words ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : format("{}-{}", numbers[first], numbers[last]));
  }
  return ranges.empty() ? "none" : join_some(ranges, 6);
}

std::string removals_text(const RunState& run, const CleanPlan& plan) {
  constexpr std::size_t kTrialsShown = 20;
  struct Freed {
    std::vector<std::uint32_t> indices;
    std::uint64_t bytes = 0;
  };
  std::map<TrialId, Freed> by_trial;
  for (const CleanPlan::Removal& removal : plan.removals) {
    Freed& freed = by_trial[removal.checkpoint.trial];
    freed.indices.push_back(removal.checkpoint.index);
    freed.bytes += removal.bytes;
  }
  Table table = {{"trial", "outcome", "checkpoints that go", "size", "that stay"}};
  for (const auto& [id, freed] : by_trial) {
    if (table.size() > kTrialsShown) break;
    std::vector<std::uint32_t> left;
    for (const KeptCheckpoint& kept : run.trial(id).checkpoints) {
      if (!std::ranges::binary_search(freed.indices, kept.index)) left.push_back(kept.index);
    }
    table.push_back({run.id_of(id), std::string(name_of(outcome_in(run, run.trial(id)))),
                     ranges_text(freed.indices), bytes_text(static_cast<double>(freed.bytes)),
                     ranges_text(left)});
  }
  std::string said = join(table_lines(table, SIZE_MAX), "\n") + "\n";
  if (by_trial.size() > kTrialsShown)
    append(said, "  and {} more trials; --json has all\n", by_trial.size() - kTrialsShown);
  return said;
}

std::string clean_plan_text(const RunView& view, const CleanPlan& plan) {
  std::string said = printable(view.location().path()) + "\n";
  if (!plan.removals.empty()) said += removals_text(view.state(), plan);
  append(said, "The rule keeps {}.", count_of(static_cast<double>(plan.kept), "checkpoint"));
  Words spared;
  for (const auto& [reason, count] : plan.spared)
    spared.push_back(format("{} ({})", names_of(reason).second, count));
  if (!spared.empty()) append(said, " Others stay too: {}.", join(spared, ", "));
  return said;
}

Value clean_plan_summary(const RunState& run, const CleanPlan& plan, bool is_deleted) {
  List checkpoints;
  for (const CleanPlan::Removal& removal : plan.removals) {
    checkpoints.emplace_back(Dict{{"trial_id", run.id_of(removal.checkpoint.trial)},
                                  {"path", removal.path},
                                  {"bytes", static_cast<std::int64_t>(removal.bytes)}});
  }
  Dict spared;
  for (const auto& [reason, count] : plan.spared)
    spared.push_back({names_of(reason).first, static_cast<std::int64_t>(count)});
  return Dict{{"deleted", is_deleted},
              {"bytes", static_cast<std::int64_t>(plan.bytes())},
              {"checkpoints", std::move(checkpoints)},
              {"kept", static_cast<std::int64_t>(plan.kept)},
              {"spared", std::move(spared)}};
}

bool user_agrees(const std::string& question) {
  std::fputs(format("{} [y/N] ", question).c_str(), stderr);
  std::string answer;
  for (int letter = 0; (letter = std::getchar()) != EOF && letter != '\n';)
    answer += static_cast<char>(std::tolower(letter));
  return trimmed(answer) == "y" || trimmed(answer) == "yes";
}

}  // namespace

int clean_command(const Words& words) {
  CleanRule rule;
  std::optional<CleanRule::Keep> keep;
  std::string metric;
  std::string mode;
  bool yes = false;
  bool dry_run = false;
  bool json = false;
  const RunLocation location = run_named_in(parse_arguments(
      {"clean FOLDER [OPTIONS]",
       "Deletes checkpoints, after showing which. Without a rule, each trial keeps its best and "
       "its\nlast. The run's best always stays, and so does any that a trial could go on from.",
       {{"keep", "WHICH", "What each trial keeps: best, last or best,last",
         [&](const std::string& value) { keep = parse_keep(value); }},
        {"keep-trials", "N", "Only the best N trials keep checkpoints: all, unless --keep is given",
         [&](const std::string& value) {
           require(parse_whole(value) >= 1, "It must be at least 1.");
           rule.trials = static_cast<std::size_t>(parse_whole(value));
         }},
        text_option("metric", "NAME", "The reported value to rank by, in place of the run's metric",
                    metric),
        text_option("mode", "min|max", "Whether less or more is better, in place of the run's mode",
                    mode),
        switch_option("yes", "Delete without asking", yes),
        switch_option("dry-run", "Show what would go, and delete nothing", dry_run),
        json_option(json)},
       "stretto clean results/sweep\nstretto clean results/sweep --keep-trials 3 --keep best "
       "--yes"},
      words));
  rule.keep = keep.value_or(rule.trials ? CleanRule::Keep::all : CleanRule::Keep::best_and_last);
  if (!dry_run) require_cleanable(location);
  RunView view = RunView::open(location);
  if (!metric.empty() || !mode.empty())
    rule.objective = objective_asked(view.state(), metric, mode);
  const CleanPlan plan = plan_clean(view, rule);
  const auto tell = [&](const std::string& lines) { print(json ? "" : lines); };
  tell(clean_plan_text(view, plan));

  const bool can_ask = is_terminal(kStdinFd) && is_terminal(kStdoutFd) && !json;
  const bool is_offered = !plan.removals.empty() && !dry_run;
  const bool deletes =
      is_offered && (yes || (can_ask && user_agrees(format("Delete {}?", amount_of(plan)))));
  if (deletes) free_checkpoints(view, plan);
  if (json) print_json(clean_plan_summary(view.state(), plan, deletes));
  if (plan.removals.empty()) {
    tell("There is nothing to delete.");
  } else if (deletes) {
    tell(format("Deleted {}.", amount_of(plan)));
  } else {
    require(dry_run || can_ask, "Nothing was deleted. Pass --yes to delete {}.", amount_of(plan));
    tell(dry_run ? format("It would delete {}.", amount_of(plan)) : "Nothing was deleted.");
  }
  return kSuccess;
}

}  // namespace stretto
