// stretto compare.
#include "cli/commands.h"
#include "cli/comparison.h"
#include "core/error.h"
#include "view/table.h"

namespace stretto {
namespace {

constexpr std::size_t kWidestComparedCell = 60;

std::string narrowed(const std::string& cell) {
  const std::string line = replaced(cell, "\n", " ");
  return line.size() <= kWidestComparedCell ? line
                                            : format("{}...", cut(line, kWidestComparedCell - 3));
}

}  // namespace

int compare_command(const Words& words) {
  bool json = false;
  const Words named = parse_arguments(
      {"compare RUN RUN...",
       "Sets runs side by side: their outcomes, how soon they got there, their spaces, their best\n"
       "configs and their code. `stretto dashboard` and `stretto report` draw their curves too.",
       {json_option(json)},
       "stretto compare results/first results/second\n"
       "stretto compare results/* --json | jq '.[].best_config'"},
      words);
  require(named.size() > 1, "Name two runs or more. For one run, there is `stretto status`.");
  std::vector<RunView> runs;
  for (const RunLocation& location : runs_named_in(named)) runs.push_back(RunView::open(location));
  const List facts = facts_to_compare(runs);
  if (json) {
    print_json(facts);
    return kSuccess;
  }
  Table table = {{""}};
  for (const Value& run : facts) table[0].push_back(to_text(*run.find("name")));
  for (const ComparedSection& section : compared_sections(facts)) {
    table.emplace_back(table[0].size()).front() = section.title;
    for (const ComparedRow& row : section.rows) {
      auto& cells = table.emplace_back();
      cells.push_back(format("{} {}", row.differs ? '*' : ' ', narrowed(row.name)));
      std::ranges::transform(row.cells, std::back_inserter(cells), narrowed);
    }
  }
  print(join(table_lines(table, SIZE_MAX), "\n") + "\nThe rows with a * differ.");
  return kSuccess;
}

}  // namespace stretto
