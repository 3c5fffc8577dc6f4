// Several runs side by side, for `stretto compare` and the dashboard.
#pragma once

#include <span>

#include "results/run_view.h"

namespace stretto {

// For each run: its name and path, and a dict of plain values under the key of each section.
List facts_to_compare(std::span<const RunView> runs);

struct ComparedRow {
  std::string name;
  // One for each run; empty where a run has no such fact.
  std::vector<std::string> cells;
  bool differs = false;
};
struct ComparedSection {
  std::string title;
  std::vector<ComparedRow> rows;
};
// Lines those facts up by name, and leaves out the rows that would say nothing.
std::vector<ComparedSection> compared_sections(const List& facts);

// What web/comparison.js draws.
Dict comparison_page_data(std::span<const RunView> runs);

}  // namespace stretto
