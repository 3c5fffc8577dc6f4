#include "cli/sweep_file.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "cli/distributions.h"
#include "cli/sweep_command.h"
#include "control/spec_parser.h"
#include "os/files.h"

namespace stretto {
namespace {

// No trial gets further, and no sweep needs more.
constexpr double kLastRung = 1e9;
constexpr std::size_t kMostRungs = 100;

std::string one_of(const Node& parent, std::string_view key, const Words& known) {
  const Node* given = parent.find(key);
  if (given == nullptr) return known[0];
  std::string word = given->scalar == Value(false) ? "false" : given->as_text();
  if (std::ranges::find(known, word) == known.end())
    given->blaming([&] { fail_unknown(key, word, known); });
  return word;
}

void read_metric(const Node& metric, bool file_has_method, Sweep& sweep) {
  metric.allow_only({"name", "goal", "target", "impute", "impute_while_running"});
  const Node* name = metric.find("name");
  require(name != nullptr && !name->as_text().empty(), "It needs a name.");
  const bool minimises = one_of(metric, "goal", {"minimize", "maximize"}) == "minimize";
  sweep.settings.objective = {name->as_text(), minimises ? Mode::min : Mode::max};
  if (const Node* target = metric.find("target")) sweep.target = target->as_number();
  // The searchers always learn from running trials, so this one is only checked.
  one_of(metric, "impute_while_running", {"false", "best", "latest", "worst"});
  const std::string impute = one_of(metric, "impute", {"worst", "best", "latest"});
  if (Spec& searcher = sweep.settings.searcher; file_has_method && searcher.name == "auto")
    set(*searcher.options.as<Dict>(), "impute", impute);
}

// W&B counts down from max_iter if it has one, and else up from min_iter. It cuts fractions off.
List rungs_of(const Node& rule, double eta) {
  const Node* most = rule.find("max_iter");
  const Node* count = rule.find("s");
  const Node* least = rule.find("min_iter");
  const bool counts_down = most != nullptr && count != nullptr;
  require(counts_down || least != nullptr, "It needs min_iter, or max_iter and s.");
  std::set<std::int64_t> rungs;
  double level = counts_down ? most->as_number() / eta : least->as_number();
  const double wanted = std::min<double>(counts_down ? count->as_number() : HUGE_VAL, kMostRungs);
  const double end = std::min(most != nullptr ? most->as_number() : kLastRung, kLastRung);
  for (int at = 0; at < wanted && level >= 1; ++at) {
    if (level < end) rungs.insert(static_cast<std::int64_t>(level));
    level = counts_down ? level / eta : level * eta;
  }
  require(!rungs.empty(),
          "It leaves no step at which to judge a trial. min_iter must be at least 1 and below "
          "max_iter, max_iter at least eta, and s at least 1.");
  return {rungs.begin(), rungs.end()};
}

// W&B's "hyperband" stops trials at fixed steps and pauses none, which is a form of ASHA.
Spec read_early_terminate(const Node& rule) {
  rule.allow_only({"type", "min_iter", "max_iter", "s", "eta", "strict"});
  const Node* type = rule.find("type");
  require(type != nullptr && type->as_text() == "hyperband",
          "Its type must be hyperband. For others, use the key 'scheduler'.");
  const double eta = rule.find("eta") != nullptr ? rule.find("eta")->as_number() : 3;
  require(eta > 1, "eta must be above 1.");
  const Node* strict = rule.find("strict");
  if (strict != nullptr && strict->scalar.as<bool>() == nullptr)
    strict->refuse("It must be true or false.");
  const List rungs = rungs_of(rule, eta);
  return {"early_terminate", Dict{{"reduction_factor", eta},
                                  {"rungs", rungs},
                                  {"strict", strict != nullptr ? strict->scalar : Value(true)}}};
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
    if (name != "grid") sweep.settings.num_samples = -1;
  }
  if (const Node* parameters = file.find("parameters"))
    sweep.settings.space = read_parameters(*parameters, name == "grid");
  if (const Node* cap = file.find("run_cap")) {
    const std::int64_t count =
        cap->blaming([&] { return parse_whole(format("{}", cap->as_number())); });
    if (count < 1) cap->refuse("It must be at least 1.");
    const bool is_grid = name == "grid" || contains(sweep.settings.space, SpaceKind::grid);
    if (is_grid) {
      sweep.most_trials = count;
    } else {
      sweep.settings.num_samples = count;
    }
  }
}

// A list gives the option several times, and a map gives it NAME=VALUE for each entry.
void apply(const Option& option, const Node& given) {
  if (given.kind == Node::Kind::scalar)
    option.apply(option.value_name.empty() && given.scalar.as<bool>() != nullptr
                     ? format("{}", *given.scalar.as<bool>())
                     : given.as_text());
  for (const Node& member : given.members)
    member.blaming([&] {
      option.apply(member.key.empty() ? member.as_text()
                                      : format("{}={}", member.key, member.as_text()));
    });
}

void read_sweep(const Node& file, Sweep& sweep) {
  const std::vector<Option> options = sweep_options(sweep);
  // Those from description on are for W&B's site.
  Words keys = {"program",         "command",    "method",      "parameters",
                "early_terminate", "run_cap",    "description", "project",
                "entity",          "apiVersion", "kind",        "controller"};
  for (const Option& option : options) keys.push_back(replaced(option.name, "-", "_"));
  file.allow_only(keys);
  read_command(file, sweep.program);
  sweep.program.may_use_wandb = true;
  read_method(file, sweep);
  if (const Node* rule = file.find("early_terminate"))
    sweep.settings.scheduler = rule->blaming([&] { return read_early_terminate(*rule); });
  for (const Option& option : options) {
    const Node* given = file.find(replaced(option.name, "-", "_"));
    if (given == nullptr) continue;
    given->blaming([&] {
      option.name == "metric" && given->kind == Node::Kind::map
          ? read_metric(*given, file.find("method") != nullptr, sweep)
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
    const std::string why = spell_settings(error.marked(), Spelling::command);
    fail(ErrorKind::invalid, "{}{} {}", path, why.starts_with("line ") ? "," : ":", why);
  }
}

}  // namespace stretto
