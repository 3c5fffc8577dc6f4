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

// In the config of a trial that asks for its parameters, this lists those which it must take as
// they are. It may refuse the others, which are only offers.
constexpr std::string_view kFixedKey = "__fixed__";
// The space from which such a trial is drawn. It need not have those parameters yet.
Space with_fixed_values(Space space, const Dict& values);

// The domain of a parameter, if it has the same one wherever it occurs.
std::optional<Space> domain_of(Space space, const std::string& name);

Space with_grids_as_choices(Space space);

}  // namespace stretto
