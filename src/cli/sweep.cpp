#include "cli/sweep.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cli/setting_options.h"
#include "control/spec_parser.h"
#include "core/error.h"
#include "program/metric_patterns.h"
#include "program/secrets.h"
#include "schedule/scheduler.h"
#include "search/searcher.h"
#include "space/sample.h"

namespace stretto {
namespace {

using Text = const std::string&;
using Given = const Value&;

template <typename Kind>
Option algorithm_option(std::string_view id, Spec& target, Spec (*parse)(std::string_view)) {
  Option option = setting_option(
      id, [&target, parse](Given value) { target = parse(to_text(value)); }, "NAME(OPTIONS)");
  Words names;
  for (const Kind& kind : Registered<Kind>::all()) {
    if (!kind.about.help.empty()) names.emplace_back(kind.about.name);
  }
  append(option.help, ": {}. `stretto reference` has their options ({})", join(names, ", "),
         target.name);
  return option;
}

// JSON, or "lr=0.01,layers=2".
Value parse_point(const std::string& written) {
  if (written.starts_with('{')) return parse_value(written);
  Dict point;
  for (const std::string& part : split(written, ',')) {
    const auto [name, value] = parse_assignment(trimmed(part));
    set(point, name, parse_scalar(value));
  }
  return point;
}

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
  if (most_trials) set(*settings.searcher.options.as<Dict>(), "most_trials", *most_trials);
  if (!points.empty()) set(*settings.searcher.options.as<Dict>(), "points_to_evaluate", points);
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

std::vector<Option> invocation_options(InvocationOptions& invocation) {
  PlatformOptions& platform = invocation.platform;
  return {
      setting_option(
          "address", [&](Given value) { platform.address = to_text(value); }, "WHERE"),
      setting_option("num_cpus", [&](Given value) { platform.declared.cpus = value.number(); }),
      setting_option("num_gpus", [&](Given value) { platform.declared.gpus = value.number(); }),
      setting_option("memory",
                     [&](Given value) { platform.declared.memory_bytes = value.number(); }),
      setting_option(
          "resources",
          [&](Given value) {
            const auto [name, amount] = parse_assignment(to_text(value));
            platform.declared.custom.emplace_back(name, parse_real(amount));
          },
          "NAME=N"),
      setting_option("node_timeout_s",
                     [&](Given value) { platform.timeouts.silence_s = *value.number(); }),
      setting_option("node_wait_s",
                     [&](Given value) { platform.timeouts.wait_s = *value.number(); }),
      switch_option("tensorboard", "Write TensorBoard events too", invocation.tensorboard),
      switch_option("quiet", "Print only failures and warnings", invocation.quiet),
      switch_option("json", "Print only the outcome, as JSON", invocation.json),
  };
}

std::vector<Option> sweep_options(Sweep& sweep) {
  Settings& settings = sweep.settings;
  std::vector<Option> options = {
      {"param", "NAME=DOMAIN",
       "uniform(a,b), loguniform(a,b), quniform(a,b,q), randint(a,b), lograndint(a,b), "
       "randn(mean,sd), choice(a,b,...), grid(a,b,...) or a constant. randint excludes b",
       [&](Text value) {
         const auto [name, domain] = parse_assignment(value);
         set_member(settings.space, name, parse_domain(domain));
       }},
      {"pattern", "REGEX",
       "Read metrics with this, as in 'error is (?<loss>\\S+)', and not from loss=0.3, loss: 0.3 "
       "or JSON",
       [&](Text value) { sweep.program.patterns.push_back(value); }},
      algorithm_option<SearcherKind>("search_alg", settings.searcher, parse_searcher),
      algorithm_option<SchedulerKind>("scheduler", settings.scheduler, parse_scheduler),
      setting_option(
          "points_to_evaluate",
          [&](Given value) { sweep.points.push_back(parse_point(to_text(value))); },
          "NAME=VALUE,..."),
      setting_option(
          "constraints",
          [&](Given value) { settings.constraints.push_back(parse_constraint(to_text(value))); },
          "LIMIT"),
      {"mutate", "NAME=DOMAIN",
       "A parameter that the scheduler pbt changes as trials run (every searched one)",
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
      {"cpus", "N", "CPUs for each trial or worker: a number, or a range such as 1..8 (1)",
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
      setting_option(
          "num_workers",
          [&](Given value) {
            const auto [least, most] = parse_range(to_text(value), [](std::string_view it) {
              return static_cast<double>(parse_whole(it));
            });
            require(least >= 1, "It must be at least 1.");
            sweep.workers = static_cast<std::int64_t>(least);
            sweep.most_workers = static_cast<std::int64_t>(most);
          },
          "N"),
      text_option("placement", "HOW",
                  "How the workers lie on nodes: PACK, STRICT_PACK, SPREAD or STRICT_SPREAD",
                  sweep.placement),
      {"env", "NAME=VALUE",
       "Set a variable for the program; it may hold {name}. The value is not stored, so `resume` "
       "needs it again",
       [&](Text value) {
         parse_assignment(value);
         sweep.program.environment.push_back(value);
       }},
      switch_option(
          "cold-start",
          "Start each trial's Python anew, and do not fork it from one that has done the imports",
          sweep.program.starts_cold),
      switch_option("scratch", "Run each trial in a folder of its own, and not in this one",
                    sweep.in_scratch),
      setting_option("name", [&](Given value) { settings.name = to_text(value); }),
      setting_option(
          "storage_path", [&](Given value) { sweep.storage = to_text(value); }, "FOLDER"),
  };
  const std::vector<Option> stored = setting_options(settings, false);
  const std::vector<Option> each_time = invocation_options(sweep.invocation);
  options.insert(options.begin() + 1, stored.begin(), stored.end());
  options.insert(options.end(), each_time.begin(), each_time.end());
  return options;
}

}  // namespace stretto
