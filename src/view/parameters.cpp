#include "view/parameters.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "space/domain_text.h"
#include "space/sample.h"

namespace stretto {
namespace {

// One key of some branches, with what each of them has under it.
struct BranchMember {
  Value key;
  std::vector<Space> domains;
};
using BranchMembers = std::map<std::string, BranchMember>;

bool is_list_space(const Space& space) {
  return space.kind == SpaceKind::list || space.kind == SpaceKind::tuple;
}

// A choice of choices counts as one choice among all their options.
void add_options(const Space& space, std::vector<const Space*>& options) {
  if (space.kind != SpaceKind::choice && space.kind != SpaceKind::grid)
    return options.push_back(&space);
  for (const Space& option : space.children) add_options(option, options);
}

// Returns false for an option that is shown whole, such as a number or a constant list.
bool add_members(const Space& option, bool has_list_branches, BranchMembers& members) {
  const auto add = [&](const Value& key, Space domain) {
    BranchMember& member = members[to_text(key)];
    member.key = key;
    member.domains.push_back(std::move(domain));
  };
  if (option.kind == SpaceKind::dict || is_list_space(option)) {
    for (std::size_t at = 0; at < option.children.size(); ++at)
      add(is_list_space(option) ? Value(static_cast<std::int64_t>(at)) : option.keys[at],
          option.children[at]);
    return true;
  }
  if (option.kind != SpaceKind::constant) return false;
  if (const Dict* items = option.value.as<Dict>()) {
    for (const auto& [key, value] : *items) add(key, constant(value));
    return true;
  }
  const List* elements = has_list_branches ? option.value.sequence() : nullptr;
  for (std::size_t at = 0; elements != nullptr && at < elements->size(); ++at)
    add(static_cast<std::int64_t>(at), constant((*elements)[at]));
  return elements != nullptr;
}

// Of the members that are a fixed word or object in every branch, the one with most values.
std::optional<Value> naming_key_of(const BranchMembers& members, std::size_t branches) {
  const auto is_name = [](const Space& domain) {
    return domain.kind == SpaceKind::constant &&
           (domain.value.as<std::string>() != nullptr || domain.value.as<Opaque>() != nullptr);
  };
  std::optional<Value> best;
  std::size_t most = branches > 1 ? 1 : 0;
  for (const auto& [spelt, member] : members) {
    if (member.domains.size() < branches || !std::ranges::all_of(member.domains, is_name)) continue;
    std::set<std::string> names;
    for (const Space& domain : member.domains) names.insert(to_text(domain.value));
    if (names.size() <= most) continue;
    most = names.size();
    best = member.key;
  }
  return best;
}

Value branch_name(const ParameterColumn& column, const Value& value) {
  if (const Value* name = column.naming_key ? value.child(*column.naming_key) : nullptr)
    return *name;
  if (const Dict* items = value.as<Dict>(); items != nullptr && !items->empty()) {
    std::vector<std::string> keys;
    for (const Item& item : *items) keys.push_back(to_text(item.key));
    std::ranges::sort(keys);
    return join(keys, "+");
  }
  if (column.has_list_branches && value.sequence() != nullptr)
    return count_of(static_cast<double>(value.sequence()->size()), "item");
  return value;
}

std::vector<std::string> branch_names(const ParameterColumn& column,
                                      const std::vector<const Space*>& options) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  Random random(0);
  for (const Space* option : options) {
    const bool is_range = option->kind != SpaceKind::constant && option->children.empty();
    std::string name =
        is_range ? "a drawn value" : to_text(branch_name(column, sample(*option, 0, random)));
    if (seen.insert(name).second) names.push_back(std::move(name));
  }
  return names;
}

void add_columns(const Parameter& place, std::vector<Space> domains,
                 std::vector<ParameterColumn>& columns) {
  const auto is_fixed = [&](const Space& domain) {
    return domain.kind == SpaceKind::constant && domain.value == domains[0].value;
  };
  if (std::ranges::all_of(domains, is_fixed)) return;
  ParameterColumn column{place, std::move(domains)};
  std::vector<const Space*> options;
  for (const Space& domain : column.domains) add_options(domain, options);
  column.has_list_branches =
      std::ranges::any_of(options, [](const Space* option) { return is_list_space(*option); });
  BranchMembers members;
  std::size_t branches = 0;
  for (const Space* option : options) {
    if (add_members(*option, column.has_list_branches, members)) ++branches;
  }
  if (branches == 0) return columns.push_back(std::move(column));

  // The whole config has no name, so the member that names its branch stays a column.
  if (options.size() > 1 && !place.path.empty()) {
    column.naming_key = naming_key_of(members, branches);
    if (column.naming_key) members.erase(to_text(*column.naming_key));
    column.branches = branch_names(column, options);
    if (column.branches.size() > 1) columns.push_back(std::move(column));
  }
  for (auto& [spelt, member] : members) {
    Parameter inner{place.path.empty() ? spelt : format("{}/{}", place.name, spelt), place.path};
    inner.path.push_back(member.key);
    add_columns(inner, std::move(member.domains), columns);
  }
}

}  // namespace

std::optional<Value> ParameterColumn::in(const Value& config) const {
  const Value* value = parameter.in(config);
  if (value == nullptr) return std::nullopt;
  return branches.empty() ? *value : branch_name(*this, *value);
}

std::vector<ParameterColumn> parameter_columns(const Space& space) {
  std::vector<ParameterColumn> columns;
  add_columns({}, {space}, columns);
  return columns;
}

std::string domain_text(const ParameterColumn& column) {
  if (!column.branches.empty()) return format("choice({})", join_some(column.branches, 12));
  std::vector<std::string> texts;
  for (const Space& domain : column.domains) {
    std::string text = describe(domain);
    if (std::ranges::count(texts, text) == 0) texts.push_back(std::move(text));
  }
  return join(texts, " or ");
}

}  // namespace stretto
