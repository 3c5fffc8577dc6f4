// stretto submit.
#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "core/error.h"
#include "os/files.h"
#include "os/process.h"
#include "program/secrets.h"

namespace stretto {
namespace {

bool has_option(const Words& options, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(options, [&](const std::string& word) {
    return std::ranges::any_of(names,
                               [&](std::string_view name) { return word.starts_with(name); });
  });
}

// What follows each of these options, in the same word or as the next.
Words values_of(const Words& options, std::initializer_list<std::string_view> names) {
  Words values;
  for (std::size_t at = 0; at < options.size(); ++at) {
    for (const std::string_view name : names) {
      if (!options[at].starts_with(name)) continue;
      const std::string rest = options[at].substr(name.size());
      if (rest.empty() && at + 1 < options.size()) values.push_back(options[at + 1]);
      if (rest.starts_with('=')) values.push_back(rest.substr(1));
      if (!rest.empty() && !name.starts_with("--")) values.push_back(rest);
    }
  }
  return values;
}

bool asks_for_gpus(const Words& sbatch) {
  const Words generic = split(join(values_of(sbatch, {"--gres"}), ","), ',');
  return has_option(sbatch, {"-G", "--gpus"}) || has_option(generic, {"gpu", "gres/gpu"});
}

// Whether the cluster, or the job's partition, says how many CPUs go with a GPU.
bool site_sets_cpus_per_gpu(const Words& sbatch) {
  if (!find_program("scontrol")) return false;
  const auto shown = [](const char* what) {
    return run_program({"scontrol", "--oneliner", "show", what}, current_environment()).output;
  };
  Words named = values_of(sbatch, {"--partition", "-p"});
  if (const auto variable = get_env("SBATCH_PARTITION"); variable && named.empty())
    named = {*variable};
  std::string settings = shown("config");
  for (const std::string& line : split(shown("partition"), '\n')) {
    const auto describes = [&](const std::string& name) {
      return line.starts_with(format("PartitionName={} ", name));
    };
    if (named.empty() ? line.find(" Default=YES") != std::string::npos
                      : std::ranges::any_of(split(named.back(), ','), describes))
      settings += line;
  }
  return settings.find("DefCpuPerGPU=") != std::string::npos;
}

// The shell that submits has the user's environment, and the node's PATH may not.
std::string full_path_of(const std::string& name) {
  const auto found = find_program(name);
  require(found.has_value(), "There is no program '{}'.", name);
  return std::filesystem::absolute(found.value_or("")).lexically_normal();
}

// Slurm keeps a job's script and shows it, so secrets go in the job's variables, as NAME=value.
std::string line_without_secrets(const Words& command, Words& secrets) {
  // No argument can hold this, so it marks where a variable's name begins and ends.
  constexpr char kMark = '\0';
  const Words marked = hide_in_command(command, [&](std::string_view secret) {
    const std::string name = format("STRETTO_JOB_SECRET_{}", secrets.size() + 1);
    secrets.push_back(format("{}={}", name, secret));
    return kMark + name + kMark;
  });
  Words quoted;
  for (const std::string& word : marked) {
    const Words parts = split(word, kMark);
    std::string& whole = quoted.emplace_back(word.empty() ? "''" : "");
    for (std::size_t at = 0; at < parts.size(); ++at) {
      if (parts[at].empty()) continue;
      whole += at % 2 == 1 ? format(R"("${{{}?}}")", parts[at]) : shell_line({parts[at]});
    }
  }
  return join(quoted, " ");
}

// Calls `change` with the list of each --export.
void for_each_export(Words& sbatch, const std::function<std::string(const std::string&)>& change) {
  constexpr std::string_view kJoined = "--export=";
  for (std::size_t at = 1; at < sbatch.size(); ++at) {
    if (sbatch[at].starts_with(kJoined)) {
      sbatch[at] = format("{}{}", kJoined, change(sbatch[at].substr(kJoined.size())));
    } else if (sbatch[at - 1] == "--export") {
      sbatch[at] = change(sbatch[at]);
    }
  }
}

std::string with_names(const std::string& exported, const Words& secrets) {
  if (secrets.empty() || exported == "ALL" || exported.starts_with("ALL,")) return exported;
  Words names = exported == "NONE" || exported == "NIL" ? Words() : Words{exported};
  for (const std::string& entry : secrets) names.push_back(parse_assignment(entry).first);
  return join(names, ",");
}

std::string without_values(const std::string& exported) {
  Words entries = split(exported, ',');
  for (std::string& entry : entries) {
    if (const std::size_t equals = entry.find('='); equals != std::string::npos)
      entry = entry.substr(0, equals + 1) + asterisks(entry);
  }
  return join(entries, ",");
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
  const bool has_gpus = asks_for_gpus(sbatch);
  if (!has_option(sbatch, {"-c", "-n", "--cpus-per", "--ntasks", "--exclusive", "--mincpus"}) &&
      !(has_gpus && site_sets_cpus_per_gpu(sbatch))) {
    defaults.emplace_back(has_gpus ? "--cpus-per-gpu=1" : "--exclusive");
    print(format("No option asks for CPUs, so {} is added.{}", defaults.back(),
                 has_gpus ? " If a trial needs more, pass --cpus-per-task." : ""));
  }
  sbatch.insert(sbatch.begin() + 1, defaults.begin(), defaults.end());
  Words secrets;
  const std::string job =
      format("#!/bin/sh\nexport PYTHONUNBUFFERED=1{}\nexec {}\n",
             requeue ? " STRETTO_REQUEUE=1" : "", line_without_secrets(command, secrets));
  for_each_export(sbatch, [&](const std::string& list) { return with_names(list, secrets); });
  if (dry_run) {
    for_each_export(sbatch, without_values);
    print(format("{} <<'JOB'\n{}JOB", shell_line(sbatch), job));
    return kSuccess;
  }
  require(find_program("sbatch").has_value(),
          "There is no sbatch here. Submit from a Slurm cluster's login node.");
  Words environment = current_environment();
  std::erase_if(environment,
                [](const std::string& entry) { return entry.starts_with("STRETTO_JOB_SECRET_"); });
  environment.insert(environment.end(), secrets.begin(), secrets.end());
  const Completed submitted = run_program(sbatch, environment, job);
  if (submitted.status != 0) fail(ErrorKind::system, "{}", trimmed(submitted.output));
  print(submitted.output);
  return kSuccess;
}

}  // namespace stretto
