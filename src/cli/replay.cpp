// stretto replay.
#include "control/replay.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "cli/commands.h"
#include "core/error.h"
#include "core/json.h"
#include "os/files.h"
#include "os/process.h"
#include "program/runner.h"
#include "program/secrets.h"
#include "view/table.h"

namespace stretto {
namespace {

// The replay's own words stay out of the trial's standard output.
void say_aside(const std::string& lines) { std::fputs(printable(lines).c_str(), stderr); }

int replay_program(Replay& replay, Program program, const Words& command, const Words& secrets) {
  if (!command.empty()) {
    program.command = command;
    check_placeholders(program, replay.launch().config);
  }
  program = with_secrets(std::move(program), secrets);
  const bool has_met_debugger = run_in_foreground(std::move(program), replay.start());
  replay.finish();
  const auto& failure = replay.failure();
  if (failure && failure->type == signal_name(signal_number(Signal::interrupt)))
    return kInterrupted;
  if (has_met_debugger) {
    say_aside("The output was shared with a debugger, so it is not compared with the run's.\n");
  } else {
    say_aside(replay.summary());
  }
  return failure ? kTrialsFailed : kSuccess;
}

// The script's first run takes the request, and replays the trial in place of starting.
int replay_in_script(const Dict& request, const Words& command) {
  require(find_program(command[0]).has_value(),
          "There is no program '{}'. Give the whole command, as in: -- python tune.py", command[0]);
  const std::string scratch = make_scratch_directory();
  const std::string path = scratch + "/request.json";
  write_file(path, pretty_json(request));
  Words environment = current_environment();
  std::erase_if(environment, [](const std::string& entry) {
    return entry.starts_with(format("{}=", kReplayVariable));
  });
  environment.push_back(format("{}={}", kReplayVariable, path));
  // Trials have it too, so that sets keep their order.
  if (!get_env("PYTHONHASHSEED")) environment.emplace_back("PYTHONHASHSEED=0");
  ignore_signal(Signal::interrupt);
  const int status = wait_for_child(spawn({.command = command,
                                           .environment = environment,
                                           .descriptors = {{kStdinFd, kStdinFd}},
                                           .same_group = true}));
  const bool was_taken = !path_exists(path);
  remove_tree(scratch);
  if (fatal_signal(status) == signal_number(Signal::interrupt)) return kInterrupted;
  require(was_taken,
          "The command {} before it came to a fit() or tune.run(), so nothing was replayed.",
          describe_exit(status));
  return status == 0 ? kSuccess : kTrialsFailed;
}

}  // namespace

int replay_command(const Words& words) {
  const auto dashes = std::ranges::find(words, "--");
  const Words command(dashes == words.end() ? dashes : dashes + 1, words.end());
  ReplayOptions options{.say = say_aside};
  Words secrets;
  const Words named = parse_arguments(
      {"replay FOLDER TRIAL [OPTIONS] [-- COMMAND...]",
       "Runs one trial again in the foreground, with its config and seed, so that a debugger can "
       "be\nused. The run is not changed. TRIAL is an id, a number or \"best\". For a run that "
       "Python\nstarted, COMMAND is its script, which replays the trial in place of its first run. "
       "For one of\n`stretto run`, a COMMAND replaces the stored one.",
       {switch_option("last-start", "Begin where the trial last went on from a checkpoint",
                      options.last_start),
        {"until", "N", "Stop at report N, and not where the run stopped the trial",
         [&](const std::string& value) { options.until = parse_whole(value); }},
        text_option("output", "FOLDER", "Keep the replay's files and checkpoints there",
                    options.output),
        {"env", "NAME=VALUE", "Give a variable of `stretto run` again; its value was not stored",
         [&](const std::string& value) {
           parse_assignment(value);
           secrets.push_back(value);
         }}},
       "stretto replay results/sweep 7\nstretto replay results/sweep 7 -- gdb --args ./train --lr "
       "{lr}\nstretto replay train best -- python tune.py"},
      Words(words.begin(), dashes));
  const RunLocation location = run_named_in(named, 2);
  if (named.size() > 1) options.trial = named[1];
  const RunView view = RunView::open(location);
  const Settings& settings = view.state().settings();
  require(settings.trainable != kCallableName,
          "That run tunes a C++ callable, whose trials are threads of your own program. Run that "
          "program under a debugger.");
  // This also checks a script's request, before the script takes its time to start.
  Replay replay(view, options);
  if (const Value* program = settings.program())
    return replay_program(replay, Program::from(*program), command, secrets);

  const std::string& trial = replay.launch().trial_id;
  require(!command.empty(),
          "Python started that run, and no run stores its code. Add the script's command:\n  {} -- "
          "python SCRIPT.py\nor call, in Python:\n  tune.replay(\"{}\", {}, \"{}\")",
          shell_line({"stretto", "replay", named[0], trial}), location.path(),
          settings.training ? "trainer" : settings.trainable, trial);
  require(secrets.empty(), "--env is for runs of `stretto run`. A script sets its own variables.");
  const std::string output =
      options.output.empty() ? "" : std::filesystem::absolute(options.output).string();
  return replay_in_script({{"path", location.own_path()},
                           {"trial", trial},
                           {"last_start", options.last_start},
                           {"until", options.until ? Value(*options.until) : Value()},
                           {"output", output}},
                          command);
}

}  // namespace stretto
