#include "cli/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "control/spec_parser.h"
#include "core/text.h"
#include "program/program.h"
#include "report/run_history.h"
#include "report/summary.h"
#include "schedule/scheduler.h"
#include "search/searcher.h"
#include "state/ranking.h"
#include "state/winner.h"
#include "view/findings.h"
#include "view/front.h"
#include "view/parameters.h"

namespace stretto {
namespace {

constexpr std::size_t kCurvesOfEachRun = 5;
constexpr std::size_t kMostRecordsOfEachRun = 2000;
constexpr std::size_t kLettersOfAHash = 10;

// The run's own, or else the first of its searcher's.
Objective compared_objective(const RunState& run) {
  if (run.objective().complete()) return run.objective();
  const std::vector<Objective> objectives = objectives_of(run);
  return objectives.empty() ? Objective() : objectives[0];
}

// The state knows each trial's best report only by the run's own objective.
ValueOf compared_value(const RunState& run, const Objective& objective) {
  return [&run, objective](const Trial& trial) -> std::optional<double> {
    if (run.objective().complete())
      return trial.has_best() ? std::optional(trial.best.value) : std::nullopt;
    const auto value = trial.last ? trial.last->number(objective.metric) : std::nullopt;
    return std::isfinite(value.value_or(NAN)) && trial.meets_constraints() ? value : std::nullopt;
  };
}

std::vector<const Trial*> compared_leaders(const RunState& run, std::size_t most) {
  const Objective objective = compared_objective(run);
  return best_trials(run, objective, compared_value(run, objective), most);
}

// Each new best value, with how many trials had been created by the one that reached it.
std::vector<std::pair<std::int64_t, double>> records_by_trial(const RunState& run) {
  const Objective objective = compared_objective(run);
  const ValueOf value_of = compared_value(run, objective);
  std::vector<std::pair<std::int64_t, double>> records;
  for (const Trial& trial : run.trials()) {
    const auto value = trial.status == TrialStatus::failed ? std::nullopt : value_of(trial);
    if (value &&
        (records.empty() || objective.score(*value) > objective.score(records.back().second)))
      records.emplace_back(std::int64_t{index_of(trial.id)} + 1, *value);
  }
  return records;
}

// With only the options that the user has changed.
template <typename Kind>
std::string algorithm_text(Spec spec) {
  Dict* options = spec.options.as<Dict>();
  if (options == nullptr) return spec.name;
  std::vector<AlgorithmOption> usual = Kind::common_options();
  for (const Kind& kind : Registered<Kind>::all()) {
    if (kind.about.is_called(spec.name))
      usual.insert(usual.end(), kind.about.options.begin(), kind.about.options.end());
  }
  std::erase_if(*options, [&](const Item& option) {
    const auto known = std::ranges::find(usual, to_text(option.key), &AlgorithmOption::name);
    if (known == usual.end() || known->help.empty() || known->name == "metric" ||
        known->name == "mode")
      return true;
    return option.value.is_none() || option.value == known->fallback ||
           (option.value.number() && option.value.number() == known->fallback.number());
  });
  return describe(spec);
}

Dict outcome_facts(const RunView& view) {
  const RunState& run = view.state();
  const Status status = status_now(view);
  Dict facts = {{"state", state_of(view)}, {"trials", status.activity}};
  set(facts, "time", duration_text(seconds_of(view)));
  set(facts, "objective", objectives_text(objectives_of(run)));
  for (const Trial* best : compared_leaders(run, 1)) {
    set(facts, "best value", compared_value(run, compared_objective(run))(*best).value_or(NAN));
    set(facts, "best trial", run.id_of(best->id));
  }
  if (const auto front = static_cast<double>(front_of(run).size()); front > 0)
    set(facts, "Pareto front", count_of(front, "trial"));
  set(facts, "reruns", run.ended() ? winner_text(run) : "");
  set(facts, "searcher", algorithm_text<SearcherKind>(run.settings().searcher));
  set(facts, "scheduler", algorithm_text<SchedulerKind>(run.settings().scheduler));
  set(facts, "findings", findings_count_text(run));
  return facts;
}

// After 1, 3, 10, 30 and so on trials, which every run that has come as far has in common.
Dict progress_facts(const RunState& run) {
  const auto records = records_by_trial(run);
  Dict facts;
  for (std::int64_t power = 1; power <= std::ssize(run.trials()); power *= 10) {
    for (const std::int64_t trials : {power, 3 * power}) {
      const auto later = std::ranges::partition_point(
          records, [&](const auto& record) { return record.first <= trials; });
      if (trials > std::ssize(run.trials())) break;
      set(facts, count_of(static_cast<double>(trials), "trial"),
          later == records.begin() ? Value() : Value(std::prev(later)->second));
    }
  }
  return facts;
}

void add_constants(const Space& space, const std::string& prefix, Dict& facts) {
  for (std::size_t at = 0; at < space.keys.size(); ++at) {
    const Space& member = space.children[at];
    const std::string name = prefix + to_text(space.keys[at]);
    if (member.kind != SpaceKind::constant) {
      add_constants(member, name + "/", facts);
      continue;
    }
    const Value named = Dict{{name, member.value}};
    for (const auto& [path, value] : flatten(named)) set(facts, path, *value);
  }
}

Dict space_facts(const Space& space) {
  Dict facts;
  for (const ParameterColumn& column : parameter_columns(space))
    set(facts, column.name(), domain_text(column));
  if (space.kind == SpaceKind::constant) {
    for (const auto& [path, value] : flatten(space.value)) set(facts, path, *value);
  }
  add_constants(space, "", facts);
  return facts;
}

Dict best_config_facts(const RunState& run) {
  Dict facts;
  for (const Trial* best : compared_leaders(run, 1)) {
    const Value& config =
        best->best.sequence > 0 ? best->config_at(best->best.sequence) : best->shown_config();
    for (const ParameterColumn& column : parameter_columns(run.settings().space)) {
      if (auto value = column.in(config)) set(facts, column.name(), *std::move(value));
    }
    // A searcher of the user's may propose what the space does not name.
    if (!facts.empty()) continue;
    const Value constants = space_facts(run.settings().space);
    for (const auto& [path, value] : flatten(config)) {
      if (constants.child(path) == nullptr) set(facts, path, *value);
    }
  }
  return facts;
}

// One for each version of the code that the run has started with, if its front end keeps them.
std::span<const Value> code_records(const Settings& settings) {
  const Value* stored = settings.frontend.find("code");
  if (stored == nullptr || stored->sequence() == nullptr) return {};
  return *stored->sequence();
}

// A field of the latest; null if there is none.
const Value* code_record(const Settings& settings, std::string_view field) {
  const auto records = code_records(settings);
  return records.empty() ? nullptr : records.back().find(field);
}

Dict code_facts(const Settings& settings) {
  if (settings.program() != nullptr)
    return {{"command", shell_line(Program::from(*settings.program()).command)}};
  Dict facts = {{"trainable", settings.trainable}};
  if (const Value* commit = code_record(settings, "git_commit");
      commit != nullptr && !commit->is_none())
    set(facts, "git commit", std::string(cut(to_text(*commit), kLettersOfAHash)));
  if (const std::size_t versions = code_records(settings).size(); versions > 1)
    set(facts, "changed at a restore", count_of(static_cast<double>(versions - 1), "time"));
  return facts;
}

Dict recorded_versions(const Settings& settings, std::string_view field, std::size_t letters) {
  Dict facts;
  const Value* record = code_record(settings, field);
  if (const Dict* versions = record != nullptr ? record->as<Dict>() : nullptr) {
    for (const auto& [name, version] : *versions)
      facts.push_back({name, std::string(cut(to_text(version), letters))});
  }
  return facts;
}

// Runs of one name, such as those in one folder, are told apart by their paths.
std::string compared_name(const RunView& view, std::span<const RunView> runs) {
  const std::string& name = view.state().settings().name;
  const auto has_name = [&](const RunView& run) { return run.state().settings().name == name; };
  if (std::ranges::count_if(runs, has_name) == 1) return name;
  const auto shares_folder = [&](const RunView& run) {
    return !has_name(run) || run.location().folder == view.location().folder;
  };
  return std::ranges::all_of(runs, shares_folder) ? format("{}, run {}", name, view.location().run)
                                                  : view.location().path();
}

std::string compared_cell(const Value* value) {
  if (value == nullptr) return "";
  return value->as<double>() != nullptr ? brief_text(*value) : to_text(*value);
}

std::vector<ComparedRow> aligned_rows(const List& facts, std::string_view key) {
  std::vector<ComparedRow> rows;
  std::set<std::string> seen;
  for (const Value& run : facts) {
    for (const Item& item : *run.find(key)->as<Dict>()) {
      if (!seen.insert(to_text(item.key)).second) continue;
      ComparedRow row{to_text(item.key)};
      for (const Value& other : facts) {
        const Value* value = other.find(key)->child(item.key);
        row.cells.push_back(compared_cell(value));
        row.differs = row.differs || value == nullptr || to_text(*value) != to_text(item.value);
      }
      if (std::ranges::any_of(row.cells, [](const std::string& cell) { return !cell.empty(); }))
        rows.push_back(std::move(row));
    }
  }
  return rows;
}

Dict curves_to_compare(const RunView& view) {
  const RunState& run = view.state();
  const Objective objective = compared_objective(run);
  const std::vector<const Trial*> best = compared_leaders(run, kCurvesOfEachRun);
  if (best.empty()) return {{"metric", Value()}};
  KeptTrials kept(run.trials().size());
  for (const Trial* trial : best) kept[index_of(trial->id)] = true;
  RunHistory history(view, {objective.metric}, std::move(kept));
  history.catch_up(view);
  List by_trial;
  for (const auto& [trials, value] : evenly_spread(records_by_trial(run), kMostRecordsOfEachRun))
    by_trial.emplace_back(List{trials, shortened(value)});
  // The curves are in the order of the trials' numbers.
  const auto leader =
      std::ranges::count_if(best, [&](const Trial* trial) { return trial->id < best[0]->id; });
  return {{"metric", objective.metric},
          {"trials", std::ssize(run.trials())},
          {"seconds", seconds_of(view)},
          {"by_time", history.records()},
          {"by_trial", std::move(by_trial)},
          {"curves", history.curves().at(0)},
          {"leader", leader}};
}

}  // namespace

List facts_to_compare(std::span<const RunView> runs) {
  List facts;
  for (const RunView& view : runs) {
    const Settings& settings = view.state().settings();
    facts.emplace_back(Dict{{"name", compared_name(view, runs)},
                            {"path", view.location().path()},
                            {"outcome", outcome_facts(view)},
                            {"best_after", progress_facts(view.state())},
                            {"space", space_facts(settings.space)},
                            {"best_config", best_config_facts(view.state())},
                            {"code", code_facts(settings)},
                            {"files", recorded_versions(settings, "files", kLettersOfAHash)},
                            {"packages", recorded_versions(settings, "packages", SIZE_MAX)}});
  }
  return facts;
}

std::vector<ComparedSection> compared_sections(const List& facts) {
  std::vector<ComparedSection> sections = {{"Outcome", aligned_rows(facts, "outcome")},
                                           {"Best value after", aligned_rows(facts, "best_after")},
                                           {"Space", aligned_rows(facts, "space")},
                                           {"Best config", aligned_rows(facts, "best_config")},
                                           {"Code", aligned_rows(facts, "code")}};
  // Of the many files and packages, only those that differ are named.
  const auto has_record = [](const Value& run) {
    return !run.find("packages")->as<Dict>()->empty();
  };
  for (const std::string_view key : {"files", "packages"}) {
    std::size_t same = 0;
    for (ComparedRow& row : aligned_rows(facts, key)) {
      std::set<std::string> versions;
      for (std::size_t at = 0; at < facts.size(); ++at) {
        if (has_record(facts[at])) versions.insert(row.cells[at]);
      }
      if (versions.size() > 1) {
        sections.back().rows.push_back(std::move(row));
      } else {
        ++same;
      }
    }
    if (same == 0 || std::ranges::count_if(facts, has_record) < 2) continue;
    ComparedRow rest{format("{} that are the same", key)};
    for (const Value& run : facts)
      rest.cells.push_back(has_record(run) ? std::to_string(same) : "");
    sections.back().rows.push_back(std::move(rest));
  }
  std::erase_if(sections, [](const ComparedSection& section) { return section.rows.empty(); });
  return sections;
}

Dict comparison_page_data(std::span<const RunView> runs) {
  const List facts = facts_to_compare(runs);
  List drawn;
  for (std::size_t at = 0; at < runs.size(); ++at) {
    Dict run = curves_to_compare(runs[at]);
    set(run, "name", *facts[at].find("name"));
    set(run, "path", *facts[at].find("path"));
    drawn.emplace_back(std::move(run));
  }
  List sections;
  for (const ComparedSection& section : compared_sections(facts)) {
    List rows;
    for (const ComparedRow& row : section.rows)
      rows.emplace_back(List{row.name, List(row.cells.begin(), row.cells.end()), row.differs});
    sections.emplace_back(List{section.title, std::move(rows)});
  }
  return {{"runs", std::move(drawn)}, {"sections", std::move(sections)}};
}

}  // namespace stretto
