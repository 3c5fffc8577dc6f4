// A search space: a tree of dicts, lists and tuples whose leaves are constants or domains.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/value.h"

namespace stretto {

enum class SpaceKind : std::uint8_t {
  constant,
  real,
  integer,
  normal,
  choice,
  grid,
  // The front end works the value out from the rest of the config.
  computed,
  list,
  tuple,
  dict,
};

// Build one with the functions below, which check their arguments.
struct Space {
  SpaceKind kind = SpaceKind::constant;
  // A constant, or the front end's handle on a computed parameter.
  Value value;
  // For a normal domain, the mean and the standard deviation; with `log`, of its logarithm.
  double lower = 0;
  double upper = 0;
  // Draws are multiples of this, unless it is 0.
  double step = 0;
  bool log = false;
  // The options of a choice or a grid, or the members of a container.
  std::vector<Space> children;
  // A dict's keys, one for each child.
  List keys;
};

Space constant(Value value);
// With a step, `upper` can be drawn.
Space real_range(double lower, double upper, double step, bool log);
// `upper` can be drawn only if the step is above 1.
Space integer_range(double lower, double upper, double step, bool log);
Space normal(double mean, double deviation, double step);
Space choice(std::vector<Space> options);
Space grid(std::vector<Space> options);
Space computed(Value handle);
Space list_of(std::vector<Space> elements);
Space tuple_of(std::vector<Space> elements);
Space dict_of(List keys, std::vector<Space> values);

// Replaces a dict's member of that name, or appends one.
void set_member(Space& space, const std::string& name, Space domain);
bool contains(const Space& space, SpaceKind kind);

// Where in a config a searched value lies.
struct Parameter {
  // The path, joined with "/".
  std::string name;
  List path;

  // Null if this config took a branch without the parameter.
  const Value* in(const Value& config) const;
};

// Sorted by path, with those of every conditional branch.
std::vector<Parameter> parameters_of(const Space& space);

// How a space given again at a restore relates to the stored one.
struct SpaceMatch {
  // Stored and given payloads of the opaque objects that differ.
  std::vector<std::pair<std::string, std::string>> rebound;
  // Parameters whose domain or constant differs.
  std::vector<std::string> changed;
};

// Refuses spaces whose keys differ.
SpaceMatch match(const Space& stored, const Space& given);

}  // namespace stretto
