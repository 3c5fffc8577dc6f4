// A search space as the columns of a table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "space/space.h"

namespace stretto {

// A choice among dicts or lists has one column that names the branch, such as `model`, and one for
// each parameter inside the branches, such as `model/max_depth`.
struct ParameterColumn {
  Parameter parameter;
  // What the space has at that place, once for each branch that has anything there.
  std::vector<Space> domains;
  // The names of its branches; empty for an ordinary parameter.
  std::vector<std::string> branches;
  // The member that names a branch, as "family" does. Without one, its keys or its length do.
  std::optional<Value> naming_key;
  bool has_list_branches = false;

  const std::string& name() const { return parameter.name; }
  // None if this config took a branch without the parameter.
  std::optional<Value> in(const Value& config) const;
};

// Sorted by path, so that the parameters of branches follow their choice.
std::vector<ParameterColumn> parameter_columns(const Space& space);

// "loguniform(0.001, 1)", or "choice(rf, svm)" for the names of branches.
std::string domain_text(const ParameterColumn& column);

}  // namespace stretto
