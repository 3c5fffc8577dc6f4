#include "space/edit.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "core/registry.h"
#include "space/domain_text.h"
#include "space/sample.h"

namespace stretto {
namespace {

bool has_branches(const Space& space) {
  return space.kind == SpaceKind::choice || space.kind == SpaceKind::grid;
}

std::string member_name(const Space& container, std::size_t at) {
  return container.kind == SpaceKind::dict ? to_text(container.keys[at]) : std::to_string(at);
}

// What is left of the name inside that member; none if the name leads elsewhere.
std::optional<std::string_view> rest_inside(std::string_view name, const std::string& member) {
  if (name == member) return "";
  if (name.starts_with(member + "/")) return name.substr(member.size() + 1);
  return std::nullopt;
}

// A dict of constants is stored as one constant, and has no parts until it is opened.
void open_if_it_has(Space& space, std::string_view name) {
  if (space.kind != SpaceKind::constant || space.value.find(name) == nullptr) return;
  Space opened = dict_of({}, {});
  for (const auto& [key, value] : *space.value.as<Dict>()) {
    opened.keys.push_back(key);
    opened.children.push_back(constant(value));
  }
  space = std::move(opened);
}

void find_parts(Space& space, std::string_view name, std::vector<Space*>& found) {
  if (name.empty()) return found.push_back(&space);
  open_if_it_has(space, name);
  for (std::size_t at = 0; at < space.children.size(); ++at) {
    const auto rest = has_branches(space) ? name : rest_inside(name, member_name(space, at));
    if (rest) find_parts(space.children[at], *rest, found);
  }
}

std::vector<Space*> parts_named(Space& space, const std::string& name) {
  std::vector<Space*> found;
  find_parts(space, name, found);
  require(!name.empty() && !found.empty(), "The space has no '{}'.", name);
  return found;
}

void collect_names(const Space& space, const std::string& own, std::set<std::string>& names) {
  const std::string prefix = own.empty() ? "" : own + "/";
  if (!own.empty()) names.insert(own);
  if (space.kind == SpaceKind::constant && space.value.as<Dict>() != nullptr) {
    for (const auto& [name, value] : flatten(space.value)) names.insert(prefix + name);
  }
  for (std::size_t at = 0; at < space.children.size(); ++at) {
    collect_names(space.children[at], has_branches(space) ? own : prefix + member_name(space, at),
                  names);
  }
}

bool is_number(const Value& value) { return value.number() && value.as<bool>() == nullptr; }

// The command line has only words, so an option may be named by its text.
bool is_named_by(const Space& option, const Value& value) {
  return option.kind == SpaceKind::constant &&
         (option.value == value || to_text(option.value) == to_text(value) ||
          (is_number(value) && is_number(option.value) && option.value.number() == value.number()));
}

// The value as a trial would get it from this part; none if it is of the wrong kind.
std::optional<Value> as_drawn_from(const Space& part, const Value& value) {
  const double number = is_number(value) ? value.number().value_or(NAN) : NAN;
  if (part.kind == SpaceKind::real || part.kind == SpaceKind::normal)
    return std::isfinite(number) ? std::optional<Value>(number) : std::nullopt;
  if (part.kind == SpaceKind::integer) {
    const bool is_whole = std::abs(number) < 0x1p63 && number == std::floor(number);
    if (value.as<std::int64_t>() != nullptr) return value;
    return is_whole ? std::optional<Value>(to_integer(number)) : std::nullopt;
  }
  if (is_named_by(part, value)) return part.value;
  if (part.kind == SpaceKind::constant) return std::nullopt;
  if (!has_branches(part)) return value;
  for (const Space& option : part.children) {
    if (is_named_by(option, value)) return option.value;
  }
  const auto takes_numbers = [&](const Space& option) {
    return option.kind == SpaceKind::constant ? is_number(option.value) : option.children.empty();
  };
  if (std::isfinite(number) && std::ranges::any_of(part.children, takes_numbers)) return value;
  return std::nullopt;
}

Value accepted_value(Space space, const std::string& name, const Value& value) {
  const std::vector<Space*> parts = parts_named(space, name);
  std::vector<std::string> domains;
  for (const Space* part : parts) {
    if (auto drawn = as_drawn_from(*part, value)) return *std::move(drawn);
    domains.push_back(describe(*part));
  }
  // Where several branches have a constant, it tells them apart.
  require(parts.size() == 1 && parts[0]->kind == SpaceKind::constant, "{} cannot be {}: it is {}.",
          name, brief_text(value), join(domains, " or "));
  return value;
}

// Returns whether the part is there, and has taken the value.
bool narrow(Space& space, std::string_view name, const Value& value, bool is_only_part) {
  if (name.empty()) {
    if (!is_only_part && !as_drawn_from(space, value)) return false;
    space = constant(value);
    return true;
  }
  std::vector<Space> branches;
  for (std::size_t at = 0; at < space.children.size(); ++at) {
    const auto rest = has_branches(space) ? name : rest_inside(name, member_name(space, at));
    if (!rest || !narrow(space.children[at], *rest, value, is_only_part)) continue;
    if (!has_branches(space)) return true;
    branches.push_back(space.children[at]);
  }
  if (branches.empty()) return false;
  space.children = std::move(branches);
  return true;
}

}  // namespace

std::string full_name(const Space& space, const std::string& typed) {
  std::set<std::string> names;
  collect_names(space, "", names);
  std::string with_slashes = replaced(typed, ".", "/");
  if (names.contains(typed)) return typed;
  if (names.contains(with_slashes)) return with_slashes;
  std::vector<std::string> matches;
  std::ranges::copy_if(names, std::back_inserter(matches),
                       [&](const std::string& name) { return name.ends_with("/" + with_slashes); });
  require(matches.size() < 2, "'{}' could be {}. Give the whole name.", typed,
          join(matches, " or "));
  require(!names.empty(), "The run's space is empty, so it has no '{}'.", typed);
  if (matches.empty()) fail_unknown("parameter", typed, {names.begin(), names.end()});
  return matches[0];
}

Space with_domain(Space space, const std::string& name, const Space& domain) {
  require(!contains(domain, SpaceKind::grid),
          "A run cannot take up a grid once it has begun. Use choice for {}.", name);
  for (Space* part : parts_named(space, name)) {
    require(!contains(*part, SpaceKind::grid),
            "{} is part of the grid, which is counted through in a fixed order. Add the configs "
            "that you want one by one.",
            name);
    *part = domain.kind == SpaceKind::constant ? choice({domain}) : domain;
  }
  return space;
}

Space with_value(Space space, const std::string& name, const Value& value) {
  const Value accepted = accepted_value(space, name, value);
  const bool is_only_part = parts_named(space, name).size() == 1;
  narrow(space, name, accepted, is_only_part);
  return space;
}

Value config_with_value(const Space& space, Value config, const std::string& name,
                        const Value& value) {
  Value* part = &config;
  if (const Value* found = config.find(name)) {
    part = const_cast<Value*>(found);
  } else {
    for (const std::string& key : split(name, '/')) {
      const Value* member = part->child(parse_number(key).value_or(key));
      if (member == nullptr) member = part->child(key);
      require(member != nullptr, "That trial's config has no {}: it is of another branch.", name);
      part = const_cast<Value*>(member);
    }
  }
  *part = accepted_value(space, name, value);
  return config;
}

Space with_fixed_values(Space space, const Dict& values) {
  // A grid's values are fixed already.
  const auto key = std::ranges::find(space.keys, Value(std::string(kFixedKey)));
  const List* earlier =
      key == space.keys.end()
          ? nullptr
          : space.children[static_cast<std::size_t>(key - space.keys.begin())].value.sequence();
  List names = earlier == nullptr ? List() : *earlier;
  for (const auto& [name, value] : values) {
    set_member(space, to_text(name), constant(value));
    names.push_back(name);
  }
  set_member(space, std::string(kFixedKey), constant(std::move(names)));
  return with_grids_as_choices(std::move(space));
}

std::optional<Space> domain_of(Space space, const std::string& name) {
  std::vector<Space*> parts;
  find_parts(space, name, parts);
  const auto is_as_first = [&](const Space* part) {
    return describe(*part) == describe(*parts[0]);
  };
  if (parts.empty() || !std::ranges::all_of(parts, is_as_first)) return std::nullopt;
  return *parts[0];
}

Space with_grids_as_choices(Space space) {
  if (space.kind == SpaceKind::grid) space.kind = SpaceKind::choice;
  for (Space& child : space.children) child = with_grids_as_choices(std::move(child));
  return space;
}

}  // namespace stretto
