// Changes to a space, by the names of its parts: "lr", or "optimizer/lr" in a nested one.
#pragma once

#include <optional>
#include <string>

#include "space/space.h"

namespace stretto {

// The part that the user means, who may write dots for slashes and leave out the start of a name
// that is still unique. Refuses any other name.
std::string full_name(const Space& space, const std::string& typed);

// The part gets that domain in every branch that has it. A constant becomes a choice of one, so
// that tables still show the parameter, in which earlier trials differ.
Space with_domain(Space space, const std::string& name, const Space& domain);

// Keeps only the branches in which the part can have that value, and fixes it there. A number may
// lie outside its range. Refuses a value of the wrong kind.
Space with_value(Space space, const std::string& name, const Value& value);

// The same for a config of the space. Refuses a part that its branch does not have.
Value config_with_value(const Space& space, Value config, const std::string& name,
                        const Value& value);

// The domain of a parameter, if it has the same one wherever it occurs.
std::optional<Space> domain_of(Space space, const std::string& name);

Space with_grids_as_choices(Space space);

}  // namespace stretto
