// stretto run, and stretto resume.
#include <cstdio>
#include <filesystem>

#include "cli/commands.h"
#include "cli/setting_options.h"
#include "cli/sweep_file.h"
#include "control/controller.h"
#include "control/destination.h"
#include "control/mounted_store.h"
#include "control/spec_parser.h"
#include "core/codec.h"
#include "core/error.h"
#include "engine/validate.h"
#include "fleet/helper_launcher.h"
#include "journal/reader.h"
#include "os/files.h"
#include "os/process.h"
#include "program/python_command.h"
#include "program/runner.h"
#include "program/secrets.h"
#include "report/summary.h"
#include "search/feed.h"

namespace stretto {
namespace {

constexpr std::uint32_t kCommandsShown = 5;

class CommandFrontEnd final : public FrontEnd {
 public:
  std::optional<Ending> should_end() override {
    return was_interrupted() ? std::optional(Ending::interrupted) : std::nullopt;
  }
};

std::filesystem::path own_executable() { return std::filesystem::read_symlink(kOwnExecutable); }

std::shared_ptr<Platform> platform_for(PlatformOptions options) {
  options.make_ray_launcher = [](const std::string& address) {
    const std::string python =
        find_program(own_executable().parent_path() / "python3").value_or("python3");
    return make_helper_launcher({python, "-m", "stretto._shared.cluster.ray_helper", address});
  };
  return find_platform(options);
}

std::vector<std::string> agent_command() { return {own_executable(), "agent"}; }

bool serves_as_extra_task(const Platform& platform) {
  if (!platform.job().value_or(BatchJob{}).is_extra_task) return false;
  platform.serve_as_extra_task(agent_command());
  return true;
}

void require_runnable(const Program& program) {
  const std::string& name = program.command[0];
  // A placeholder may name the program, but not if it follows one in the same word.
  const bool is_whole_line = find_program(name.substr(0, name.find(' '))).has_value();
  if ((name.find('{') != std::string::npos && !is_whole_line) || find_program(name)) return;
  require(name.find('/') != std::string::npos || !path_exists(name),
          "'{0}' is not on the PATH. For the file here, write ./{0}.", name);
  require(
      !path_exists(name),
      "'{0}' may not be run. Make it executable with chmod +x {0}, or put its interpreter first.",
      name);
  fail(ErrorKind::invalid, "There is no program '{}'.{}", name,
       name.find(' ') != std::string::npos
           ? " No shell reads the command, so give it as separate words."
           : "");
}

int drive(const Settings& settings, const Words& secrets, const InvocationOptions& invocation,
          std::shared_ptr<Platform> platform, const std::string& folder,
          std::optional<ResumeOptions> resume, const Destination* destination = nullptr) {
  std::string encoded;
  const Program whole = with_secrets(Program::from(*settings.program()), secrets);
  Encoder(encoded).put(whole.to_value());
  const Fd program = file_holding(encoded);
  RunOptions options{
      .folder = folder,
      .resume = resume,
      .platform = std::move(platform),
      .fleet = {.agent_command = agent_command(),
                .worker_command = {std::string(kOwnExecutable), std::string(kWorkerFlag)},
                .objects_fd = program.get(),
                .reuse_workers = whole.starts_cold || !python_command_in(whole.command)},
      .store = mounted_store(run_named_by(folder).folder),
      .files = {.tensorboard = invocation.tensorboard},
      .console = standard_console(invocation.quiet || invocation.json)};
  catch_interrupts();
  CommandFrontEnd frontend;
  Controller controller(settings, std::move(options), frontend);
  if (destination != nullptr) destination->write_note(controller.view().location());
  controller.run();
  const RunView view = controller.kept_view();
  if (invocation.json) print_json(run_summary(view));
  const auto& ended = view.state().ended();
  if (ended && ended->ending == Ending::interrupted) return kInterrupted;
  const bool lacks_metric =
      view.state().has_finding("metric-missing", "") && leader_of(view.state()) == nullptr;
  return view.state().count(TrialStatus::failed) > 0 || lacks_metric ? kTrialsFailed : kSuccess;
}

// A program may read its parameters from variables, so this is no error.
void name_left_out(const Words& names) {
  if (names.empty()) return;
  const std::string message = format(
      "stretto: The command never mentions {0}. Unless the program reads ${2} or "
      "$STRETTO_PARAMS_FILE, that has no effect. Add {{{1}}} or ${{args}} to the command.\n",
      join_some(names, 20), names[0], variable_for_parameter(names[0]));
  std::fputs(printable(message).c_str(), stderr);
}

void show_plan(const Sweep& sweep, const Platform& platform, const std::string& folder) {
  const Settings& settings = sweep.settings;
  const auto planned = settings.planned_trials();
  Dict parameters;
  for (std::size_t at = 0; at < settings.space.keys.size(); ++at)
    parameters.push_back({settings.space.keys[at], describe(settings.space.children[at])});
  const std::uint64_t slots =
      std::min(cluster_of(platform.nodes()).capacity_for(settings.request),
               static_cast<std::uint64_t>(settings.max_concurrent.value_or(INT64_MAX)));
  const Objective& objective = settings.objective;
  const bool is_grid = contains(settings.space, SpaceKind::grid);
  Dict plan = {
      {"trials", planned ? Value(static_cast<std::int64_t>(*planned)) : Value("until stopped")},
      {"each with", describe(settings.request)},
      {"at once",
       platform.nodes().empty() ? Value("as Ray allows") : Value(static_cast<std::int64_t>(slots))},
      {"objective",
       objective.complete() ? format("{} {}", name_of(objective.mode), objective.metric) : "none"},
      {"searcher", is_grid ? "grid" : describe(settings.searcher)},
      {"scheduler", describe(settings.scheduler)},
      {"folder", kept_place_of(folder)}};
  const auto searcher = make_searcher(settings);
  List commands;
  Words lines;
  for (std::uint32_t index = 0;
       index < std::min<std::uint64_t>(planned.value_or(kCommandsShown), kCommandsShown); ++index) {
    const Suggestion suggestion = searcher->suggest(TrialId{index});
    const Value* config = std::get_if<Value>(&suggestion);
    if (config == nullptr) break;
    searcher->on_created(TrialId{index}, *config);
    const Words command =
        command_for(sweep.program, config_for(sweep.program, *config),
                    {"TRIAL_ID", "TRIAL_DIR", "PARAMS_FILE", "CHECKPOINT_DIR", ""});
    commands.emplace_back(List(command.begin(), command.end()));
    lines.push_back(shell_line(command));
  }
  if (sweep.invocation.json) {
    plan.insert(plan.end(),
                {{"parameters", parameters},
                 {"commands", commands},
                 {"not in command", List(sweep.left_out.begin(), sweep.left_out.end())}});
    for (Item& item : plan) item.key = replaced(to_text(item.key), " ", "_");
    return print_json(plan);
  }
  std::string shown;
  for (const auto& [name, value] : plan)
    append(shown, "{:<10} {}\n", to_text(name), to_text(value));
  shown += "\nParameters:\n";
  for (const auto& [name, domain] : parameters)
    append(shown, "  {} = {}\n", to_text(name), to_text(domain));
  print(printable(format("{}\nThe first commands:\n{}", shown, indent(join(lines, "\n"), "  "))));
}

}  // namespace

int run_command(const Words& words) {
  const auto dashes = std::ranges::find(words, "--");
  const Words own(words.begin(), dashes);
  Sweep sweep;
  bool dry_run = false;
  Usage usage{
      "run [SWEEP_FILE] [OPTIONS] [-- COMMAND...]",
      "Tunes any program. {name} in the command stands for a parameter; no shell reads it. The\n"
      "program also gets $STRETTO_PARAM_NAME, and all parameters as JSON in $STRETTO_PARAMS_FILE.\n"
      "It reports by printing lines such as loss=0.3. To be resumed, it saves into\n"
      "$STRETTO_CHECKPOINT_DIR/NAME, adds checkpoint=NAME to the line, and starts from\n"
      "$STRETTO_RESUME_DIR. A sweep file is W&B's, and may have each option below as a key.",
      sweep_options(sweep),
      "stretto run --param 'lr=loguniform(1e-4,1e-1)' --metric loss --mode min --samples 50 \\\n"
      "    -- ./train --lr {lr}\n"
      "stretto run sweep.yaml --gpus 1 --scheduler auto\n"
      "stretto run sweep.yaml --dry-run"};
  usage.options.push_back(
      switch_option("dry-run", "Show the plan and the first commands, and run nothing", dry_run));
  const Words files = parse_arguments(usage, own);
  require(files.size() <= 1,
          "Only one sweep file can be given. A command goes after --, as in: stretto run ... -- {}",
          shell_line(hide_in_command(files, asterisks)));
  if (!files.empty()) {
    // Flags win over the file.
    sweep = {};
    read_sweep_file(files[0], sweep);
    parse_arguments(usage, own);
  }
  if (dashes != words.end()) sweep.program.command.assign(dashes + 1, words.end());
  if (!files.empty()) {
    require(!sweep.program.command.empty(),
            "{} has no 'program' or 'command', as in a sweep for wandb.agent(function=...). Add "
            "'program: train.py', or put a command after --.",
            files[0]);
  }
  sweep.finalize();

  Settings& settings = sweep.settings;
  const auto platform = platform_for(sweep.invocation.platform);
  if (serves_as_extra_task(*platform)) return kSuccess;
  const Destination destination(local_storage(sweep.storage), settings.name, settings.trainable,
                                platform->job(), shell_line(words) + to_text(settings.frontend));
  const std::string& folder = destination.folder();
  settings.name = std::filesystem::path(folder).filename();
  if (!dry_run || !sweep.invocation.json) name_left_out(sweep.left_out);
  if (dry_run) {
    validate(settings);
    with_secrets(sweep.program, sweep.secrets);
    show_plan(sweep, *platform, folder);
    return kSuccess;
  }
  require_runnable(sweep.program);
  if (destination.was_begun()) {
    return drive(read_settings(locate_run(folder)), sweep.secrets, sweep.invocation, platform,
                 folder, ResumeOptions{});
  }
  return drive(settings, sweep.secrets, sweep.invocation, platform, folder, std::nullopt,
               &destination);
}

int resume_command(const Words& words) {
  Settings settings;
  InvocationOptions invocation;
  ResumeOptions resume;
  Words secrets;
  Usage usage{"resume FOLDER [OPTIONS]",
              "Carries on a run of `stretto run`, with the settings that it had. --samples "
              "and\n--time-budget are totals, so raising one extends the run.",
              {{"env", "NAME=VALUE", "Give a variable of the run again; its value is not stored",
                [&](const std::string& value) {
                  parse_assignment(value);
                  secrets.push_back(value);
                }},
               switch_option("retry-failed", "Run failed trials again, from their checkpoints",
                             resume.resume_errored),
               switch_option("restart-failed", "The same, from the start", resume.restart_errored)},
              "stretto resume ~/ray_results/train_2026-01-31_12-00-00\nstretto resume "
              "results/sweep --samples 200 --retry-failed"};
  for (const auto& more : {setting_options(settings, true), invocation_options(invocation)})
    usage.options.insert(usage.options.end(), more.begin(), more.end());
  const std::string path = place_to_write(path_named_in(parse_arguments(usage, words)));
  fetch_from_mount(run_named_by(path).folder);
  const RunLocation location = locate_run(path);
  settings = read_settings(location);
  require(settings.program() != nullptr,
          "That run was not started by `stretto run`, and no run stores its code. Go on with {}.",
          how_to_resume(settings, location.path()));
  invocation = {};
  parse_arguments(usage, words);
  if (settings.checkpoints.keep_per_trial) settings.checkpoints.rank_by = settings.objective;
  const auto platform = platform_for(invocation.platform);
  if (serves_as_extra_task(*platform)) return kSuccess;
  return drive(settings, secrets, invocation, platform, location.path(), resume);
}

}  // namespace stretto
