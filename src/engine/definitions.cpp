#include "engine/definitions.h"

#include <algorithm>

#include "core/limits.h"

namespace stretto {
namespace {

// A range may depend on another parameter, so the space has all that any trial has asked for. The
// trial itself draws anew where it is offered a value that it cannot take.
std::optional<Space> grown(const Space& space, const DomainChange& asked) {
  const auto key = std::ranges::find(space.keys, Value(asked.name));
  if (key == space.keys.end())
    return space.keys.size() < kMaxParameters ? std::optional(asked.domain) : std::nullopt;
  Space known = space.children[static_cast<std::size_t>(key - space.keys.begin())];
  const Space& given = asked.domain;
  const bool is_range = known.kind == SpaceKind::real || known.kind == SpaceKind::integer;
  if (!is_range || known.kind != given.kind || known.log != given.log || known.step != given.step ||
      (known.lower <= given.lower && given.upper <= known.upper))
    return std::nullopt;
  known.lower = std::min(known.lower, given.lower);
  known.upper = std::max(known.upper, given.upper);
  return known;
}

}  // namespace

TrialDefined as_fact(const RunState& run, TrialDefined said) {
  std::vector<DomainChange> changes;
  for (const DomainChange& asked : said.domains) {
    if (auto domain = grown(run.settings().space, asked))
      changes.push_back({asked.name, *std::move(domain)});
  }
  said.domains = std::move(changes);
  // A trial that has not ended may yet ask for what else it was offered.
  if (said.end == TrialDefined::End::none) {
    Value config = run.trial(said.trial).config;
    merge_into(config, said.config);
    said.config = std::move(config);
  }
  return said;
}

}  // namespace stretto
