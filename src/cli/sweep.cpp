#include "cli/sweep.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "control/spec_parser.h"
#include "core/error.h"
#include "program/metric_patterns.h"
#include "program/secrets.h"
#include "space/sample.h"

namespace stretto {
namespace {

using Text = const std::string&;

// "2", or the range "1..8".
std::pair<double, double> parse_range(std::string_view written, double (*parse)(std::string_view)) {
  const std::size_t dots = written.find("..");
  const double least = parse(written.substr(0, dots));
  return {least, dots == std::string_view::npos ? least : parse(written.substr(dots + 2))};
}

void ask_for(Sweep& sweep, const std::string& name, std::pair<double, double> range) {
  for (NamedQuantities* amounts : {&sweep.least, &sweep.most})
    std::erase_if(*amounts, [&](const auto& amount) { return amount.first == name; });
  sweep.least.emplace_back(name, range.first);
  if (range.second != range.first) sweep.most.emplace_back(name, range.second);
}

Request request_of(const Sweep& sweep) {
  NamedQuantities each = sweep.least;
  // As in Python, a trial that asks for a GPU needs no CPU to be free.
  if (std::ranges::none_of(each, [](const auto& it) {
        return it.first == kCpu || (it.first == kGpu && it.second > 0);
      }))
    each.emplace_back(kCpu, 1);
  if (sweep.workers == 0)
    return sweep.most.empty() ? make_request(each) : with_range(make_request(each), sweep.most);
  require(sweep.most.empty(), "With --workers, only their number can have a range.");
  Request gang = make_gang_request(each, sweep.workers, sweep.placement);
  return sweep.most_workers == sweep.workers ? gang
                                             : with_most_ranks(std::move(gang), sweep.most_workers);
}

std::string name_for(const std::vector<std::string>& command) {
  // A script says more than its interpreter does.
  for (const std::string& word : command) {
    const std::filesystem::path path(word);
    if (path.extension() == ".py" || path.extension() == ".sh") return path.stem();
  }
  const std::string name = std::filesystem::path(command.front()).filename();
  return name.find("${") == std::string::npos ? name : "program";
}

// A normal domain has only floats, and a program that counts with them refuses 3.0.
void find_whole_numbers(const Space& space, const std::string& path,
                        std::vector<std::string>& found) {
  if (space.kind == SpaceKind::normal && space.step > 0 && space.step == std::floor(space.step))
    found.push_back(path);
  for (std::size_t at = 0; at < space.keys.size(); ++at) {
    find_whole_numbers(space.children[at],
                       format("{}{}{}", path, path.empty() ? "" : "/", to_text(space.keys[at])),
                       found);
  }
}

}  // namespace

void Sweep::finalize() {
  require(
      !program.command.empty(),
      "There is no command to run. Put it after --, or give a sweep file. See stretto run --help.");
  Objective& objective = settings.objective;
  require(objective.metric.empty() == (objective.mode == Mode::unset),
          "--metric and --mode go together, as in --metric loss --mode min.");
  settings.request = request_of(*this);
  if (settings.searcher.name.empty()) settings.searcher = parse_searcher("auto");
  settings.num_samples = samples.value_or(1);
  if (most_trials) set(*settings.searcher.options.as<Dict>(), "most_trials", *most_trials);
  if (target) {
    require(objective.complete(), "A target needs --metric and --mode.");
    settings.stop_rules.push_back({"target", Dict{{"metric", objective.metric},
                                                  {"mode", std::string(name_of(objective.mode))},
                                                  {"value", *target}}});
  }
  default_mutations(settings);
  // The best checkpoints of a trial, and not only its newest.
  if (settings.checkpoints.keep_per_trial) settings.checkpoints.rank_by = objective;

  program.metric = objective.metric;
  program.directory = in_scratch ? "" : std::filesystem::current_path().string();
  if (std::string& first = program.command[0];
      in_scratch && first.find('/') != std::string::npos && !first.starts_with('$'))
    first = std::filesystem::absolute(first).lexically_normal();
  Random random(0);
  const Value config = sample(settings.space, 0, random);
  check_placeholders(program, config);
  left_out = parameters_left_out(program, config);
  find_whole_numbers(settings.space, "", program.whole_numbers);
  const MetricPatterns checked(program.patterns, program.metric);
  secrets = withhold_secrets(program);
  settings.trainable = name_for(program.command);
  settings.frontend = Dict{{"program", program.to_value()}};
}

std::vector<Option> limit_options(Settings& settings) {
  return {
      {"max-concurrent", "N", "Run at most N trials at once",
       [&](Text value) { settings.max_concurrent = parse_whole(value); }},
      {"time-budget", "TIME", "End the run after this long: 90s, 15m, 2h or 1:30:00",
       [&](Text value) { settings.time_budget_s = parse_seconds(value); }},
      {"trial-timeout", "TIME", "Kill a trial that has run for this long",
       [&](Text value) { settings.trial_timeout_s = parse_seconds(value); }},
      {"silence-warning", "TIME", "The shortest silence of a trial that gives a finding (30s)",
       [&](Text value) { settings.silence_s = parse_seconds(value); }},
      {"retries", "N", "Run a failed trial again, up to N times",
       [&](Text value) { settings.max_failures = parse_whole(value); }},
      switch_option("fail-fast", "End the run at the first failed trial", settings.fail_fast),
  };
}

std::vector<Option> invocation_options(InvocationOptions& invocation) {
  Declared& declared = invocation.platform.declared;
  return {
      text_option("address", "WHERE",
                  "local, auto, ray, or a Ray cluster's HOST:PORT. Inside a\nSlurm job, all of the "
                  "job is used without it",
                  invocation.platform.address),
      {"total-cpus", "N", "What the machine has, in place of what is found",
       [&](Text value) { declared.cpus = parse_real(value); }},
      {"total-gpus", "N", "The same for GPUs",
       [&](Text value) { declared.gpus = parse_real(value); }},
      {"total-memory", "SIZE", "The same for memory",
       [&](Text value) { declared.memory_bytes = parse_bytes(value); }},
      {"total-resource", "NAME=N", "The same for a resource of your own, such as licences",
       [&](Text value) {
         const auto [name, amount] = parse_assignment(value);
         declared.custom.emplace_back(name, parse_real(amount));
       }},
      {"node-timeout", "TIME", "A node that dies is noticed within this time (10s)",
       [&](Text value) {
         invocation.platform.timeouts.silence_s = parse_seconds(value);
         require(invocation.platform.timeouts.silence_s >= 1, "It must be at least a second.");
       }},
      {"node-wait", "TIME", "How long a trial waits for a node that can hold it (10m)",
       [&](Text value) { invocation.platform.timeouts.wait_s = parse_seconds(value); }},
      switch_option("tensorboard", "Write TensorBoard events too", invocation.tensorboard),
      switch_option("quiet", "Print only failures and findings", invocation.quiet),
      switch_option("json", "Print only the outcome, as JSON", invocation.json),
  };
}

std::vector<Option> sweep_options(Sweep& sweep) {
  Settings& settings = sweep.settings;
  std::vector<Option> options = {
      {"param", "NAME=DOMAIN",
       "uniform(a,b), loguniform(a,b), quniform(a,b,q), randint(a,b),\nlograndint(a,b), "
       "randn(mean,sd), choice(a,b,...),\ngrid(a,b,...) or a constant. randint excludes b",
       [&](Text value) {
         const auto [name, domain] = parse_assignment(value);
         set_member(settings.space, name, parse_domain(domain));
       }},
      text_option("metric", "NAME", "What to optimise. Each line that has it is one report",
                  settings.objective.metric),
      {"mode", "min|max", "Which way is better",
       [&](Text value) { settings.objective.mode = parse_mode(value); }},
      {"pattern", "REGEX",
       "Read metrics with this, as in 'error is (?<loss>\\S+)',\nand not from loss=0.3, loss: 0.3 "
       "or JSON",
       [&](Text value) { sweep.program.patterns.push_back(value); }},
      {"samples", "N", "How many trials, times any grid; -1 for no end (1)",
       [&](Text value) { sweep.samples = parse_whole(value); }},
      {"search", "NAME(OPTIONS)",
       "auto, random, sobol, tpe, gp, cma_es, cqr, forest or bohb (auto)",
       [&](Text value) { settings.searcher = parse_searcher(value); }},
      {"scheduler", "NAME(OPTIONS)",
       "fifo, auto, asha, hyperband, hb_bohb, median, pbt or pb2, with\nPython's options, as in "
       "'asha(max_t=30)' (fifo)",
       [&](Text value) { settings.scheduler = parse_scheduler(value); }},
      {"mutate", "NAME=DOMAIN", "What pbt changes (every searched parameter)",
       [&](Text value) {
         const auto [name, domain] = parse_assignment(value);
         set_member(settings.mutations, name, parse_domain(domain));
       }},
      {"stop", "METRIC=N", "End a trial when that metric is N or more",
       [&](Text value) {
         const auto [name, limit] = parse_assignment(value);
         settings.stop_rules.push_back(
             {"threshold", Dict{{"metric", name}, {"limit", parse_real(limit)}}});
       }},
      {"target", "N", "End the run when a trial's metric is that good",
       [&](Text value) { sweep.target = parse_real(value); }},
      {"seed", "N", "Repeat the suggestions, and each $STRETTO_SEED",
       [&](Text value) {
         settings.search_seed = settings.trial_seed =
             static_cast<std::uint64_t>(parse_whole(value));
       }},
      {"cpus", "N", "For each trial or worker: a number, or a range such as 1..8 (1)",
       [&](Text value) { ask_for(sweep, "CPU", parse_range(value, parse_real)); }},
      {"gpus", "N", "The same for GPUs; it may be a fraction",
       [&](Text value) { ask_for(sweep, "GPU", parse_range(value, parse_real)); }},
      {"memory", "SIZE", "The same for memory, as in 8G",
       [&](Text value) { ask_for(sweep, "memory", parse_range(value, parse_bytes)); }},
      {"resource", "NAME=N", "The same for a resource of your own",
       [&](Text value) {
         const auto [name, amount] = parse_assignment(value);
         ask_for(sweep, name, parse_range(amount, parse_real));
       }},
      {"workers", "N", "Start N copies for each trial, with torchrun's variables",
       [&](Text value) {
         const auto [least, most] = parse_range(
             value, [](std::string_view it) { return static_cast<double>(parse_whole(it)); });
         require(least >= 1, "It must be at least 1.");
         sweep.workers = static_cast<std::int64_t>(least);
         sweep.most_workers = static_cast<std::int64_t>(most);
       }},
      text_option("placement", "HOW", "Of workers: PACK, STRICT_PACK, SPREAD or STRICT_SPREAD",
                  sweep.placement),
      {"env", "NAME=VALUE",
       "Set a variable for the program; it may hold {name}.\nThe value is not stored, so `resume` "
       "needs it again",
       [&](Text value) {
         parse_assignment(value);
         sweep.program.environment.push_back(value);
       }},
      switch_option("scratch", "Run each trial in a folder of its own, and not in this one",
                    sweep.in_scratch),
      {"keep-checkpoints", "N", "Keep each trial's best N, and its newest",
       [&](Text value) { settings.checkpoints.keep_per_trial = parse_whole(value); }},
      {"keep-in-run", "N", "Keep the run's best N checkpoints",
       [&](Text value) { settings.checkpoints.keep_per_run = parse_whole(value); }},
      text_option("name", "NAME", "Of the run's folder (the program's, with the date)",
                  settings.name),
      text_option("storage", "FOLDER", "Where that folder goes (~/ray_results)", sweep.storage),
  };
  for (const auto& more : {limit_options(settings), invocation_options(sweep.invocation)})
    options.insert(options.end(), more.begin(), more.end());
  return options;
}

}  // namespace stretto
