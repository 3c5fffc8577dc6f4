// How population based training changes a config. The mutations are a space of nested dicts whose
// leaves are domains, choices, or computed parameters, which the front end draws.
#pragma once

#include <vector>

#include "core/random.h"
#include "core/spec.h"
#include "space/space.h"

namespace stretto {

struct MutationRule {
  double resample_probability = 0;
  std::vector<double> factors;
};

MutationRule mutation_rule(const Spec& scheduler);

// Each mutated value is drawn anew, or else scaled by one of the factors and kept in its domain; a
// choice moves to a neighbour. A computed parameter that is drawn anew is left as its handle.
Value mutate(Value config, const Space& mutations, const MutationRule& rule, Random& random);

// The space with each mutated parameter that it lacks, so that trials start with a value for it.
Space with_mutated_parameters(Space space, const Space& mutations);

}  // namespace stretto
