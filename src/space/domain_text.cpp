#include "space/domain_text.h"

#include "core/text.h"

namespace stretto {

std::string describe(const Space& domain) {
  std::vector<std::string> parts;
  parts.reserve(domain.children.size());
  for (std::size_t at = 0; at < domain.children.size(); ++at)
    parts.push_back((at < domain.keys.size() ? to_text(domain.keys[at]) + "=" : "") +
                    describe(domain.children[at]));
  if (domain.kind == SpaceKind::choice || domain.kind == SpaceKind::grid)
    return format("{}({})", domain.kind == SpaceKind::grid ? "grid" : "choice",
                  join_some(parts, 12));
  const bool stepped = domain.step != (domain.kind == SpaceKind::integer ? 1 : 0);
  const std::string numbers = format("({:g}, {:g}{})", domain.lower, domain.upper,
                                     stepped ? format(", {:g}", domain.step) : "");
  if (domain.kind == SpaceKind::normal && domain.log) return "exp of randn" + numbers;
  for (const RangeName& range : kRangeNames) {
    if (range.kind == domain.kind && range.log == domain.log && range.stepped == stepped)
      return std::string(range.name) + numbers;
  }
  return parts.empty() ? brief_text(domain.value) : format("({})", join(parts, ", "));
}

}  // namespace stretto
