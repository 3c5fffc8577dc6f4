#include "space/space.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace stretto {
namespace {

Space node(SpaceKind kind, std::vector<Space> children = {}) {
  Space space;
  space.kind = kind;
  space.children = std::move(children);
  return space;
}

Space numeric(SpaceKind kind, double lower, double upper, double step, bool log) {
  require(std::isfinite(lower) && std::isfinite(upper), "the arguments must be finite numbers.");
  require(std::isfinite(step) && step >= 0, "q must be above 0.");
  require(!log || lower > 0,
          "a log scale needs a lower bound above 0. Give the smallest value that matters, such as "
          "1e-6, and not its exponent.");
  Space space = node(kind);
  space.lower = lower;
  space.upper = upper;
  space.step = step;
  space.log = log;
  return space;
}

bool is_multiple(double number, double step) {
  const double times = number / step;
  return std::abs(times - std::round(times)) <= 1e-9 * std::abs(times);
}

bool is_container(const Space& space) {
  return space.kind == SpaceKind::list || space.kind == SpaceKind::tuple ||
         space.kind == SpaceKind::dict;
}

Value key_of(const Space& container, std::size_t index) {
  return container.kind == SpaceKind::dict ? container.keys[index]
                                           : Value(static_cast<std::int64_t>(index));
}

std::string name_of(const List& path) {
  std::vector<std::string> parts;
  for (const Value& key : path) parts.push_back(to_text(key));
  return join(parts, "/");
}

void collect_parameters(const Space& space, List& path, std::vector<Parameter>& out) {
  if (space.kind == SpaceKind::constant) return;
  if (!is_container(space)) out.push_back({name_of(path), path});
  for (std::size_t index = 0; index < space.children.size(); ++index) {
    if (is_container(space)) path.push_back(key_of(space, index));
    collect_parameters(space.children[index], path, out);
    if (is_container(space)) path.pop_back();
  }
}

std::vector<std::string> sorted_keys(const Space& space) {
  std::vector<std::string> names;
  for (const Value& key : space.keys) names.push_back(to_text(key));
  std::ranges::sort(names);
  return names;
}

// Pairs the objects that lie at the same place in two values, and says whether all else is equal.
bool match_objects(const Value& stored, const Value& given, SpaceMatch& out) {
  const auto* before = stored.as<Opaque>();
  const auto* after = given.as<Opaque>();
  if (before != nullptr && after != nullptr) {
    if (*before != *after) out.rebound.emplace_back(before->payload, after->payload);
    return true;
  }
  bool same = true;
  if (const auto* items = stored.as<Dict>(); items != nullptr && given.as<Dict>() != nullptr) {
    for (const Item& item : *items) {
      const Value* other = given.child(item.key);
      same = other != nullptr && match_objects(item.value, *other, out) && same;
    }
    return same && items->size() == given.as<Dict>()->size();
  }
  const List* members = stored.sequence();
  if (members == nullptr || given.sequence() == nullptr ||
      members->size() != given.sequence()->size())
    return to_text(stored) == to_text(given);
  for (std::size_t index = 0; index < members->size(); ++index)
    same = match_objects((*members)[index], (*given.sequence())[index], out) && same;
  return same;
}

void match_into(const Space& stored, const Space& given, List& path, SpaceMatch& out) {
  const std::vector<std::string> keys = sorted_keys(stored);
  require(keys == sorted_keys(given),
          "param_space{} had the keys [{}] when the run started, and now has [{}]. Pass the same "
          "space, or start a new run.",
          path.empty() ? "" : format("[{}]", name_of(path)), join(keys, ", "),
          join(sorted_keys(given), ", "));
  if (stored.kind != given.kind || !match_objects(stored.value, given.value, out) ||
      stored.lower != given.lower || stored.upper != given.upper || stored.step != given.step ||
      stored.log != given.log || stored.children.size() != given.children.size()) {
    out.changed.push_back(name_of(path));
    return;
  }
  for (std::size_t index = 0; index < stored.children.size(); ++index) {
    std::size_t other = index;
    if (stored.kind == SpaceKind::dict) {
      const auto key = std::ranges::find(given.keys, to_text(stored.keys[index]), to_text);
      other = static_cast<std::size_t>(key - given.keys.begin());
    }
    if (is_container(stored)) path.push_back(key_of(stored, index));
    match_into(stored.children[index], given.children[other], path, out);
    if (is_container(stored)) path.pop_back();
  }
}

}  // namespace

Space constant(Value value) {
  Space space;
  space.value = std::move(value);
  return space;
}

Space real_range(double lower, double upper, double step, bool log) {
  Space space = numeric(SpaceKind::real, lower, upper, step, log);
  require(lower <= upper, "the lower bound is above the upper bound. Swap them.");
  for (const double bound : {lower, upper}) {
    require(step == 0 || is_multiple(bound, step),
            "the bound {:g} is not a multiple of q={:g}. Change the bound or q.", bound, step);
  }
  return space;
}

Space integer_range(double lower, double upper, double step, bool log) {
  Space space = numeric(SpaceKind::integer, lower, upper, step, log);
  for (const double number : {lower, upper, step}) {
    require(number == std::floor(number),
            "{:g} is not a whole number. Use uniform or quniform for fractions.", number);
    require(std::abs(number) <= 0x1p63, "{:g} does not fit in 64 bits.", number);
  }
  require(step >= 1, "q must be at least 1.");
  require(lower <= upper, "the lower bound is above the upper bound. Swap them.");
  require(step > 1 || lower < upper,
          "the upper bound is excluded, so no value is left. Raise it by one.");
  require(std::ceil(lower / step) <= std::floor(upper / step),
          "no multiple of q={:g} lies between the bounds.", step);
  return space;
}

Space normal(double mean, double deviation, double step) {
  Space space = numeric(SpaceKind::normal, mean, deviation, step, false);
  require(deviation > 0, "sd must be above 0.");
  return space;
}

Space choice(std::vector<Space> options) {
  require(!options.empty(), "there is nothing to choose from. Give at least one option.");
  Space space = node(SpaceKind::choice, std::move(options));
  require(!contains(space, SpaceKind::grid),
          "a grid_search inside a choice has no fixed number of trials. Make the outer one a "
          "grid_search too, or the inner one a choice.");
  return space;
}

Space grid(std::vector<Space> options) {
  require(!options.empty(), "the grid has no values, so no trial would run. Give at least one.");
  return node(SpaceKind::grid, std::move(options));
}

Space computed(Value handle) {
  Space space = constant(std::move(handle));
  space.kind = SpaceKind::computed;
  return space;
}

Space list_of(std::vector<Space> elements) { return node(SpaceKind::list, std::move(elements)); }

Space tuple_of(std::vector<Space> elements) { return node(SpaceKind::tuple, std::move(elements)); }

Space dict_of(List keys, std::vector<Space> values) {
  require(keys.size() == values.size(), "a dict needs one value for each key.");
  Space space = node(SpaceKind::dict, std::move(values));
  space.keys = std::move(keys);
  return space;
}

void set_member(Space& space, const std::string& name, Space domain) {
  const auto key = std::ranges::find(space.keys, Value(name));
  if (key != space.keys.end()) {
    space.children[static_cast<std::size_t>(key - space.keys.begin())] = std::move(domain);
  } else {
    space.keys.emplace_back(name);
    space.children.push_back(std::move(domain));
  }
}

bool contains(const Space& space, SpaceKind kind) {
  return space.kind == kind || std::ranges::any_of(space.children, [&](const Space& child) {
           return contains(child, kind);
         });
}

const Value* Parameter::in(const Value& config) const {
  const Value* value = &config;
  for (auto key = path.begin(); key != path.end() && value != nullptr; ++key) {
    value = value->child(*key);
  }
  return value;
}

std::vector<Parameter> parameters_of(const Space& space) {
  std::vector<Parameter> parameters;
  List path;
  collect_parameters(space, path, parameters);
  std::ranges::stable_sort(parameters, {}, &Parameter::name);
  const auto repeats = std::ranges::unique(parameters, {}, &Parameter::name);
  parameters.erase(repeats.begin(), repeats.end());
  return parameters;
}

SpaceMatch match(const Space& stored, const Space& given) {
  SpaceMatch result;
  List path;
  match_into(stored, given, path, result);
  return result;
}

}  // namespace stretto
