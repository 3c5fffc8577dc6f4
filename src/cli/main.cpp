// The stretto command.
#include <array>
#include <cstdio>

#include "agent/entry.h"
#include "cli/commands.h"
#include "control/spec_parser.h"
#include "core/error.h"
#include "os/signals.h"
#include "program/runner.h"
#include "program/secrets.h"
#include "view/table.h"

namespace stretto {
namespace {

struct Subcommand {
  std::string_view name;
  std::string_view purpose;
  int (*run)(const Words&);
};

constexpr auto kCommands = std::to_array<Subcommand>({
    {"run", "Tune any program", run_command},
    {"resume", "Carry a run on, or extend it", resume_command},
    {"submit", "Submit a sweep as a Slurm job", submit_command},
    {"list", "Show the runs in a storage folder", list_command},
    {"status", "Show how far a run has come", status_command},
    {"why", "Say why trials wait or fail", why_command},
    {"best", "Show the best trial", best_command},
    {"logs", "Print a trial's output", logs_command},
    {"stop", "Stop some trials, or a whole run", stop_command},
    {"pause", "Hold trials back", pause_command},
    {"continue", "Run trials on, past the scheduler", continue_command},
    {"add", "Run a config of your own next", add_command},
    {"set", "Change a run's space or its limits", set_command},
    {"export", "Write the results as CSV or JSON Lines", export_command},
    {"replay", "Run one trial again in the foreground", replay_command},
    {"clean", "Delete checkpoints by a rule", clean_command},
    {"compare", "Set runs side by side", compare_command},
    {"dashboard", "Serve a live page about a run", dashboard_command},
    {"report", "Write that page as one file", report_command},
    {"reference", "List the settings, searchers and schedulers", reference_command},
});

int dispatch(const Words& words) {
  const std::string name = words.empty() ? "--help" : words[0];
  const Words rest(words.begin() + (words.empty() ? 0 : 1), words.end());
  if (name == "agent") return agent_main(rest);
  if (name == kWorkerFlag) return agent_main(words);
  ignore_signal(Signal::broken_pipe);
  Words names;
  std::string listing = "Commands:";
  for (const Subcommand& command : kCommands) {
    if (command.name == name) return command.run(rest);
    names.emplace_back(command.name);
    append(listing, "\n  {:<10} {}", command.name, command.purpose);
  }
  if (name == "--version") {
    print("stretto " STRETTO_VERSION);
    return kSuccess;
  }
  if (name != "--help" && name != "-h" && name != "help") fail_unknown("command", name, names);
  show_help({"COMMAND [--help] ...",
             listing + "\n\nExit status: 0 success, 1 failed trials or no result, 2 bad input, 3 a "
                       "failure of the\nsystem or storage, 4 the run is in use, 130 interrupted.",
             {},
             "stretto run --param 'lr=loguniform(1e-4,1e-1)' --metric loss --mode min --samples 50 "
             "\\\n    --name first -- ./train --lr {lr}\nstretto dashboard ~/ray_results/first"});
}

int print_error(std::string_view marked, int status) {
  const std::string message = hide_in_uris(spell_settings(marked, Spelling::command), asterisks);
  std::fputs(printable(format("stretto: {}\n", trimmed(message))).c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace stretto

int main(int count, char** words) {
  using stretto::ErrorKind;
  try {
    return stretto::dispatch({words + 1, words + count});
  } catch (const stretto::Error& error) {
    if (error.kind() == ErrorKind::in_use)
      return stretto::print_error(error.marked(), stretto::kInUse);
    const bool is_input =
        error.kind() == ErrorKind::invalid || error.kind() == ErrorKind::resources;
    return stretto::print_error(error.marked(),
                                is_input ? stretto::kBadInput : stretto::kSystemFailed);
  } catch (const std::exception& error) {
    return stretto::print_error(error.what(), stretto::kSystemFailed);
  }
}
