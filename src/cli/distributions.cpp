#include "cli/distributions.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "control/spec_parser.h"
#include "core/json.h"
#include "space/sample.h"

namespace stretto {
namespace {

constexpr double kMostGridValues = 100'000;
// A choice has no weights, so a value is repeated: its probability is kept to one part in this.
constexpr double kProbabilityParts = 1000;

const Node& needed(const Node& parameter, std::string_view key) {
  const Node* found = parameter.find(key);
  if (found == nullptr) parameter.refuse(format("It needs '{}'.", key));
  return *found;
}

double number_or(const Node& parameter, std::string_view key, double fallback) {
  const Node* found = parameter.find(key);
  return found != nullptr ? found->as_number() : fallback;
}

std::vector<Space> options_of(const Node& parameter) {
  const std::vector<Node>& values = needed(parameter, "values").as_list();
  std::vector<std::int64_t> repeats(values.size(), 1);
  if (const Node* given = parameter.find("probabilities")) {
    require(given->as_list().size() == values.size(), "It needs one probability for each value.");
    double sum = 0;
    for (std::size_t at = 0; at < values.size(); ++at) {
      const double probability = given->members[at].as_number();
      require(probability >= 0 && probability <= 1, "A probability must be from 0 to 1.");
      sum += probability;
      repeats[at] =
          probability > 0 ? std::max(std::llround(probability * kProbabilityParts), 1LL) : 0;
    }
    require(std::abs(sum - 1) < 0.011, "Its probabilities add up to {:g}, and not to 1.", sum);
  }
  const std::int64_t unit = std::accumulate(repeats.begin(), repeats.end(), std::int64_t{0},
                                            std::gcd<std::int64_t, std::int64_t>);
  std::vector<Space> options;
  for (std::size_t at = 0; at < values.size(); ++at)
    options.insert(options.end(), static_cast<std::size_t>(repeats[at] / unit),
                   constant(values[at].to_value()));
  return options;
}

bool is_whole(const Node* number) {
  // In quotes, too.
  return number == nullptr || number->scalar.as<std::int64_t>() != nullptr ||
         parse_scalar(number->written).as<std::int64_t>() != nullptr;
}

// W&B rounds a draw to the step, whatever the bounds, and gives an integer if the step is one.
Space stepped(const Node& parameter, double lower, double upper, bool log) {
  const double step = number_or(parameter, "q", 1);
  require(step > 0, "q must be above 0.");
  lower = std::max(round_to_step(lower, step), log ? step : -HUGE_VAL);
  upper = round_to_step(upper, step);
  if (!is_whole(parameter.find("q"))) return real_range(lower, upper, step, log);
  return integer_range(lower, step == 1 ? upper + 1 : upper, step, log);
}

std::string inferred_distribution(const Node& parameter) {
  if (const Node* named = parameter.find("distribution")) return named->as_text();
  if (parameter.find("values") != nullptr) return "categorical";
  if (std::ranges::find(parameter.members, "value", &Node::key) != parameter.members.end())
    return "constant";
  require(parameter.find("min") != nullptr || parameter.find("max") != nullptr,
          "It needs value, values, min and max, or a distribution.");
  require(parameter.find("q") == nullptr, "With q, name a distribution such as q_uniform.");
  return is_whole(parameter.find("min")) && is_whole(parameter.find("max")) ? "int_uniform"
                                                                            : "uniform";
}

Space numeric_domain(const Node& parameter, std::string_view name) {
  const bool has_step = name.starts_with("q_");
  if (has_step) name.remove_prefix(2);
  if (name.ends_with("normal")) {
    Space domain = normal(number_or(parameter, "mu", 0), number_or(parameter, "sigma", 1),
                          has_step ? number_or(parameter, "q", 1) : 0);
    domain.log = name == "log_normal";
    return domain;
  }
  double lower = needed(parameter, "min").as_number();
  double upper = needed(parameter, "max").as_number();
  require(lower <= upper, "min is above max. Swap them.");
  if (name == "int_uniform") return integer_range(lower, upper + 1, 1, false);
  // Without "_values", the bounds are exponents.
  if (name == "log_uniform") std::tie(lower, upper) = std::pair(std::exp(lower), std::exp(upper));
  if (name == "inv_log_uniform")
    std::tie(lower, upper) = std::pair(std::exp(-upper), std::exp(-lower));
  const bool log = name != "uniform";
  return has_step ? stepped(parameter, lower, upper, log) : real_range(lower, upper, 0, log);
}

// W&B counts up from min. An int_uniform reaches max, and a q_uniform stops before it.
Space numeric_grid(const Node& parameter, std::string_view name) {
  require(name == "int_uniform" || name == "q_uniform",
          "A grid needs values, int_uniform or q_uniform. Use one of those, or method: random.");
  // This refuses bad bounds.
  numeric_domain(parameter, name);
  const double lower = needed(parameter, "min").as_number();
  const double upper = needed(parameter, "max").as_number() + (name == "int_uniform" ? 1 : 0);
  const double step = number_or(parameter, "q", 1);
  const double count = std::max(std::ceil((upper - lower) / step), 1.0);
  require(count <= kMostGridValues,
          "It has {:g} values, and a grid may have {:g} for one parameter.", count,
          kMostGridValues);
  const bool whole =
      name == "int_uniform" || (is_whole(parameter.find("min")) && is_whole(parameter.find("q")));
  std::vector<Space> values;
  for (int at = 0; at < static_cast<int>(count); ++at) {
    const double number = lower + (at * step);
    // Far below the step, so that only the sum's own error goes.
    const double grain = std::pow(10, std::floor(std::log10(step)) - 9);
    values.push_back(
        constant(whole ? Value(to_integer(number)) : Value(round_to_step(number, grain))));
  }
  return grid(std::move(values));
}

// W&B runs a value that is listed twice only once.
Space listed_grid(const Node& parameter) {
  require(
      parameter.find("probabilities") == nullptr,
      "A grid tries every value, so it has no probabilities. Remove them, or use method: random.");
  std::vector<Space> options = options_of(parameter);
  std::set<std::string> seen;
  std::erase_if(options, [&](const Space& option) {
    const double* real = option.value.as<double>();
    const bool is_integer =
        real != nullptr && *real == std::floor(*real) && std::abs(*real) < 0x1p53;
    return !seen.insert(pretty_json(is_integer ? Value(to_integer(*real)) : option.value)).second;
  });
  return grid(std::move(options));
}

// A key of another distribution would be passed over, and what it says with it.
void refuse_foreign_keys(const Node& parameter, std::string_view name) {
  std::string keys = name.ends_with("normal") ? "mu sigma" : "min max";
  if (name.starts_with("q_")) keys += " q";
  if (name.starts_with("categorical")) keys = "values probabilities";
  if (name == "constant") keys = "value";
  const std::vector<std::string> own = split(keys, ' ');
  for (const Node& member : parameter.members) {
    require(member.is_empty() || member.key == "distribution" ||
                std::ranges::find(own, member.key) != own.end(),
            "{} has no effect on {}, which takes {}.{}", member.key, name, join(own, ", "),
            member.key == "q" ? " Use a distribution that starts with q_." : "");
  }
}

Space read_parameter(const Node& parameter, bool as_grid) {
  if (parameter.kind == Node::Kind::list)
    parameter.refuse(
        "For several values write 'values: [...]' below it, and for one list 'value: [...]'.");
  // Ours: the same as --param takes.
  if (parameter.kind == Node::Kind::scalar)
    return parameter.scalar.as<std::string>() != nullptr ? parse_domain(parameter.written)
                                                         : constant(parameter.scalar);
  parameter.allow_only({"value", "values", "probabilities", "distribution", "min", "max", "q", "mu",
                        "sigma", "a", "b", "parameters"});
  if (const Node* nested = parameter.find("parameters")) return read_parameters(*nested, as_grid);
  const std::string name = inferred_distribution(parameter);
  const std::vector<std::string> known = split(
      "constant categorical categorical_w_probabilities int_uniform uniform q_uniform log_uniform "
      "log_uniform_values "
      "q_log_uniform q_log_uniform_values inv_log_uniform inv_log_uniform_values normal q_normal "
      "log_normal q_log_normal",
      ' ');
  require(!name.ends_with("beta"), "Stretto has no beta distribution. Use uniform or normal.");
  if (std::ranges::find(known, name) == known.end()) fail_unknown("distribution", name, known);
  refuse_foreign_keys(parameter, name);
  if (name == "constant")
    return constant(parameter.find("value") != nullptr ? parameter.find("value")->to_value()
                                                       : Value());
  if (name.starts_with("categorical"))
    return as_grid ? listed_grid(parameter) : choice(options_of(parameter));
  return as_grid ? numeric_grid(parameter, name) : numeric_domain(parameter, name);
}

}  // namespace

Space read_parameters(const Node& parameters, bool as_grid) {
  List names;
  std::vector<Space> domains;
  for (const Node& parameter : parameters.as_map()) {
    if (parameter.is_empty())
      parameter.refuse("It needs value, values, min and max, or a distribution.");
    names.emplace_back(parameter.key);
    domains.push_back(parameter.blaming([&] { return read_parameter(parameter, as_grid); }));
  }
  return dict_of(std::move(names), std::move(domains));
}

}  // namespace stretto
