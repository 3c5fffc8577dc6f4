#include "schedule/mutation.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "space/sample.h"

namespace stretto {
namespace {

std::optional<Value> neighbour(const Value& value, const Space& choice, Random& random) {
  const auto& options = choice.children;
  const auto own = std::ranges::find_if(options, [&](const Space& option) {
    return option.kind == SpaceKind::constant &&
           (option.value == value || (value.number() && option.value.number() == value.number()));
  });
  if (own == options.end()) return std::nullopt;
  const std::ptrdiff_t moved = (own - options.begin()) + (random.chance(0.5) ? 1 : -1);
  return sample(*(options.begin() + std::clamp<std::ptrdiff_t>(moved, 0, std::ssize(options) - 1)),
                0, random);
}

// Moves by at least one step, or a small value could never change.
double scale_in_steps(double number, double factor, double step) {
  const double before = std::round(number / step);
  const double exact = number * factor / step;
  const double after = std::round(exact);
  if (after != before || exact == number / step) return after * step;
  return (exact > number / step ? before + 1 : before - 1) * step;
}

std::optional<Value> scaled(const Value& value, const Space& domain, double factor) {
  const auto number = value.number();
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (value.as<bool>() != nullptr) return value;
  const bool is_whole = domain.kind == SpaceKind::integer ||
                        (domain.kind == SpaceKind::computed && value.as<std::int64_t>() != nullptr);
  double result = *number * factor;
  if (domain.step > 0)
    result = round_to_step(scale_in_steps(*number, factor, domain.step), domain.step);
  if (domain.kind == SpaceKind::real) result = std::clamp(result, domain.lower, domain.upper);
  if (domain.kind == SpaceKind::integer) {
    const double last =
        domain.step == 1 ? domain.upper - 1 : std::floor(domain.upper / domain.step) * domain.step;
    result = std::clamp(result, std::ceil(domain.lower / domain.step) * domain.step, last);
  }
  if (!is_whole) return result;
  return static_cast<std::int64_t>(std::clamp(std::round(result), -0x1p62, 0x1p62));
}

}  // namespace

MutationRule mutation_rule(const Spec& scheduler) {
  MutationRule rule{scheduler.real("resample_probability")};
  require(rule.resample_probability >= 0 && rule.resample_probability <= 1,
          "resample_probability must be from 0 to 1, not {:g}.", rule.resample_probability);
  const Value& given = *scheduler.option("perturbation_factors");
  for (const Value& factor : given.sequence() != nullptr ? *given.sequence() : List{})
    rule.factors.push_back(factor.number().value_or(NAN));
  require(!rule.factors.empty() &&
              std::ranges::all_of(rule.factors, [](double it) { return std::isfinite(it); }),
          "perturbation_factors must be numbers, such as (1.2, 0.8), not {}.", brief_text(given));
  return rule;
}

Value mutate(Value config, const Space& mutations, const MutationRule& rule, Random& random) {
  if (mutations.kind == SpaceKind::dict) {
    auto* given = config.as<Dict>();
    require(given != nullptr || config.is_none(),
            "hyperparam_mutations has a dict with the keys {} where a config has {}. Give both the "
            "same shape.",
            to_text(mutations.keys), brief_text(config));
    Dict members = given != nullptr ? std::move(*given) : Dict{};
    for (std::size_t index = 0; index < mutations.keys.size(); ++index) {
      const Value& key = mutations.keys[index];
      const auto member = std::ranges::find(members, key, &Item::key);
      Value before = member != members.end() ? member->value : Value();
      set(members, key, mutate(std::move(before), mutations.children[index], rule, random));
    }
    return members;
  }
  std::optional<Value> moved;
  if (!random.chance(rule.resample_probability)) {
    moved = mutations.kind == SpaceKind::choice
                ? neighbour(config, mutations, random)
                : scaled(config, mutations, rule.factors[random.below(rule.factors.size())]);
  }
  return moved ? *std::move(moved) : sample(mutations, 0, random);
}

Space with_mutated_parameters(Space space, const Space& mutations) {
  if (mutations.kind != SpaceKind::dict) return space;
  if (space.kind == SpaceKind::grid || space.kind == SpaceKind::choice) {
    for (Space& option : space.children)
      option = with_mutated_parameters(std::move(option), mutations);
  }
  if (const auto* fixed = space.kind == SpaceKind::constant ? space.value.as<Dict>() : nullptr) {
    Space opened = dict_of({}, {});
    for (const auto& [key, value] : *fixed) {
      opened.keys.push_back(key);
      opened.children.push_back(constant(value));
    }
    space = std::move(opened);
  }
  for (std::size_t index = 0; space.kind == SpaceKind::dict && index < mutations.keys.size();
       ++index) {
    const auto known = std::ranges::find(space.keys, mutations.keys[index]);
    if (known == space.keys.end()) {
      space.keys.push_back(mutations.keys[index]);
      space.children.push_back(mutations.children[index]);
    } else {
      Space& member = *(space.children.begin() + (known - space.keys.begin()));
      member = with_mutated_parameters(std::move(member), mutations.children[index]);
    }
  }
  return space;
}

}  // namespace stretto
