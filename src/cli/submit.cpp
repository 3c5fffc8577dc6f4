// stretto submit.
#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "core/error.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

bool has_option(const Words& options, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(options, [&](const std::string& word) {
    return std::ranges::any_of(names,
                               [&](std::string_view name) { return word.starts_with(name); });
  });
}

// The shell that submits has the user's environment, and the node's PATH may not.
std::string full_path_of(const std::string& name) {
  const auto found = find_program(name);
  require(found.has_value(), "There is no program '{}'.", name);
  return std::filesystem::absolute(found.value_or("")).lexically_normal();
}

}  // namespace

int submit_command(const Words& words) {
  bool dry_run = false;
  bool requeue = false;
  std::string python = find_program("python") ? "python" : "python3";
  const Usage usage{
      "submit [OPTIONS] [SBATCH_OPTIONS] (SCRIPT.py [ARGUMENTS...] | -- COMMAND...)",
      "Writes a Slurm job that runs a sweep on all of its nodes, and submits it. Options that\nare "
      "not listed here go to sbatch.",
      {text_option("python", "PATH", "What runs the script (this shell's python)", python),
       switch_option("requeue-at-limit", "At the time limit, requeue the job and go on", requeue),
       switch_option("dry-run", "Print the sbatch command and the job, and submit nothing",
                     dry_run)},
      "stretto submit --nodes 8 --gpus-per-node 4 --cpus-per-task 72 tune.py\nstretto submit -N 2 "
      "--partition gpu -- stretto run sweep.yaml"};
  // Only sbatch knows which of its options take a value, so the script is known by its ending.
  Words sbatch = {"sbatch"};
  Words ours;
  auto word = words.begin();
  for (;
       word != words.end() && *word != "--" && (word->starts_with('-') || !word->ends_with(".py"));
       ++word) {
    const bool is_ours = *word == "-h" || has_option({*word}, {"--python", "--requeue-at-limit",
                                                               "--dry-run", "--help"});
    (is_ours ? ours : sbatch).push_back(*word);
    if (*word == "--python" && word + 1 != words.end()) ours.push_back(*++word);
  }
  parse_arguments(usage, ours);
  Words command(word, words.end());
  require(!command.empty() && command != Words{"--"},
          "Name a script that ends in .py, or put a command after --.");
  if (command[0] == "--") {
    command.erase(command.begin());
  } else {
    require(path_exists(command[0]), "There is no script {}.", command[0]);
    command.insert(command.begin(), python);
  }
  const std::string name = std::filesystem::path(*word == "--" ? command[0] : command[1]).stem();
  command[0] = full_path_of(command[0]);

  // These come first, so that the user's own win.
  Words defaults = {"--job-name=" + name, "--no-kill", "--open-mode=append"};
  if (!has_option(sbatch, {"--no-requeue"})) defaults.emplace_back("--requeue");
  if (!has_option(sbatch, {"-c", "-n", "--cpus-per", "--ntasks", "--exclusive", "--mincpus"})) {
    const bool has_gpus = has_option(sbatch, {"-G", "--gpus", "--gres"});
    defaults.emplace_back(has_gpus ? "--cpus-per-gpu=1" : "--exclusive");
    print(text("No option asks for CPUs, so {} is added.{}", defaults.back(),
               has_gpus ? " If a trial needs more, pass --cpus-per-task." : ""));
  }
  sbatch.insert(sbatch.begin() + 1, defaults.begin(), defaults.end());
  const std::string job = text("#!/bin/sh\nexport PYTHONUNBUFFERED=1{}\nexec {}\n",
                               requeue ? " STRETTO_REQUEUE=1" : "", shell_line(command));
  if (dry_run) {
    print(text("{} <<'JOB'\n{}JOB", shell_line(sbatch), job));
    return kSuccess;
  }
  require(find_program("sbatch").has_value(),
          "There is no sbatch here. Submit from a Slurm cluster's login node.");
  const Completed submitted = run_program(sbatch, current_environment(), job);
  if (submitted.status != 0) fail(ErrorKind::system, "{}", trimmed(submitted.output));
  print(submitted.output);
  return kSuccess;
}

}  // namespace stretto
