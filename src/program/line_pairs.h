// The named numbers in one line of free text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/value.h"

namespace stretto {

struct Pair {
  std::string name;
  // What tells it from others of its name: "val" in "val loss: 1" and in "[val] acc=2 loss=1".
  std::string qualifier;
  Value value;
  // It answers to the name that was looked for, which is then its `name`.
  bool is_target = false;

  std::string full_name() const { return qualifier.empty() ? name : qualifier + " " + name; }
};

// The name with which a line points at a checkpoint. Its value is text.
constexpr std::string_view kCheckpointName = "checkpoint";
// A program may print a table of anything. The target is never left out.
constexpr std::size_t kMostPairs = 256;

// Reads name=value and, given a target, also name: value and a table's row of those two cells.
std::vector<Pair> pairs_in(std::string_view line, std::string_view target);
// The number at the start, if it is not the start of something else, as in "0,3" or "12:30".
std::optional<Value> leading_number(std::string_view rest);
// One name for all the words that mean a part of the data, as "Validation" and "val" do. Empty for
// any other word.
std::string_view split_named_by(std::string_view word);
// Removes the escape sequences that only a terminal acts on.
std::string without_controls(std::string_view line);

}  // namespace stretto
