#include "cli/sweep_file.h"

#include <algorithm>
#include <cmath>

#include "cli/distributions.h"
#include "control/calls.h"
#include "os/files.h"
#include "os/process.h"

namespace stretto {
namespace {

// So many that no trial gets there.
constexpr double kEndlessSteps = 1e9;

void read_command(const Node& file, Sweep& sweep) {
  const Node* program = file.find("program");
  const Node* command = file.find("command");
  if (program == nullptr && command == nullptr) return;
  if (command != nullptr && command->kind == Node::Kind::scalar)
    command->refuse(
        R"(It must be a list of words, as in [./train, --lr, "{lr}"]: no shell reads it.)");
  Words words = {"${env}", "${interpreter}", "${program}", "${args}"};
  if (command != nullptr) {
    words.clear();
    for (const Node& word : command->as_list()) words.push_back(word.as_text());
  }
  constexpr std::string_view kVariable = "${envvar:";
  for (std::string& word : words) {
    if (word == "${env}") continue;
    if (word.find("${program}") != std::string::npos) {
      if (program == nullptr)
        file.refuse("The command has ${program}, and the file has no 'program'.");
      word = replaced(word, "${program}", program->as_text());
    }
    word = replaced(word, "${interpreter}", find_program("python") ? "python" : "python3");
    for (std::size_t at = 0; (at = word.find(kVariable, at)) != std::string::npos &&
                             word.find('}', at) != std::string::npos;) {
      const std::string name =
          word.substr(at + kVariable.size(), word.find('}', at) - at - kVariable.size());
      const auto value = variable(name.c_str());
      require(value.has_value(), "The command needs the variable {}, which is not set.", name);
      word.replace(at, kVariable.size() + name.size() + 1, value.value_or(""));
      at += value.value_or("").size();
    }
    sweep.program.command.push_back(word);
  }
  // W&B starts the command through env, which takes such words for variables.
  Words& all = sweep.program.command;
  while (all.size() > 1 && all[0].find('=') != std::string::npos) {
    sweep.program.environment.push_back(all[0]);
    all.erase(all.begin());
  }
}

void read_metric(const Node& metric, Sweep& sweep) {
  metric.allow_only({"name", "goal", "target"});
  const Node* name = metric.find("name");
  const Node* goal = metric.find("goal");
  require(name != nullptr, "It needs a name.");
  const std::string aim = goal != nullptr ? goal->as_text() : "minimize";
  if (aim != "minimize" && aim != "maximize")
    goal->blaming([&] { fail_unknown("goal", aim, {"minimize", "maximize"}); });
  sweep.settings.objective = {name->as_text(), aim == "minimize" ? Mode::min : Mode::max};
  if (const Node* target = metric.find("target")) sweep.target = target->as_number();
}

// W&B's "hyperband" stops trials at fixed steps and pauses none, which is ASHA.
Spec read_early_terminate(const Node& rule) {
  rule.allow_only({"type", "min_iter", "max_iter", "s", "eta", "strict"});
  const Node* type = rule.find("type");
  require(type != nullptr && type->as_text() == "hyperband",
          "Its type must be hyperband. For others, use the key 'scheduler'.");
  const auto number = [&](std::string_view key) {
    return rule.find(key) != nullptr ? std::optional(rule.find(key)->as_number()) : std::nullopt;
  };
  const double eta = number("eta").value_or(3);
  const auto most = number("max_iter");
  auto first = number("min_iter");
  if (const auto brackets = number("s"); !first && most && brackets)
    first = std::max(*most / std::pow(eta, *brackets), 1.0);
  require(first.has_value(), "It needs min_iter, or max_iter and s.");
  return {"asha", Dict{{"grace_period", first.value_or(1)},
                       {"reduction_factor", eta},
                       {"max_t", most ? std::max(*most - 1, first.value_or(1)) : kEndlessSteps},
                       {"stop_last_trials", false}}};
}

void read_method(const Node& file, Sweep& sweep) {
  const Node* method = file.find("method");
  const std::string name = method != nullptr ? method->as_text() : "";
  if (method != nullptr) {
    if (name != "grid" && name != "random" && name != "bayes")
      method->blaming([&] { fail_unknown("method", name, {"grid", "random", "bayes"}); });
    if (name == "bayes" && file.find("metric") == nullptr) method->refuse("bayes needs a metric.");
    sweep.settings.searcher = parse_searcher(name == "bayes" ? "auto" : name);
    // As in W&B, only a grid ends by itself.
    if (name != "grid") sweep.samples = -1;
  }
  if (const Node* parameters = file.find("parameters"))
    sweep.settings.space = read_parameters(*parameters, name == "grid");
  if (const Node* cap = file.find("run_cap")) {
    const std::int64_t count =
        cap->blaming([&] { return parse_whole(text("{}", cap->as_number())); });
    if (count < 1) cap->refuse("It must be at least 1.");
    (contains(sweep.settings.space, SpaceKind::grid) ? sweep.most_trials : sweep.samples) = count;
  }
}

// A list gives the option several times, and a map gives it NAME=VALUE for each entry.
void apply(const Option& option, const Node& given) {
  if (given.kind == Node::Kind::scalar)
    option.apply(given.scalar.as<bool>() != nullptr ? text("{}", *given.scalar.as<bool>())
                                                    : given.as_text());
  for (const Node& member : given.members)
    member.blaming([&] {
      option.apply(member.key.empty() ? member.as_text()
                                      : text("{}={}", member.key, member.as_text()));
    });
}

void read_sweep(const Node& file, Sweep& sweep) {
  const std::vector<Option> options = sweep_options(sweep);
  // The last three are for W&B's site.
  Words keys = {"program", "command",     "method",  "parameters", "early_terminate",
                "run_cap", "description", "project", "entity"};
  for (const Option& option : options) keys.push_back(replaced(option.name, "-", "_"));
  file.allow_only(keys);
  read_command(file, sweep);
  read_method(file, sweep);
  if (const Node* rule = file.find("early_terminate"))
    sweep.settings.scheduler = rule->blaming([&] { return read_early_terminate(*rule); });
  for (const Option& option : options) {
    const Node* given = file.find(replaced(option.name, "-", "_"));
    if (given == nullptr) continue;
    given->blaming([&] {
      option.name == "metric" && given->kind == Node::Kind::map ? read_metric(*given, sweep)
                                                                : apply(option, *given);
    });
  }
}

}  // namespace

void read_sweep_file(const std::string& path, Sweep& sweep) {
  require(path_exists(path) && !path_exists(path + "/."),
          "There is no sweep file {}. A command goes after --.", path);
  try {
    read_sweep(read_document(path), sweep);
  } catch (const Error& error) {
    const std::string_view why = error.what();
    fail(ErrorKind::invalid, "{}{} {}", path, why.starts_with("line ") ? "," : ":", why);
  }
}

}  // namespace stretto
