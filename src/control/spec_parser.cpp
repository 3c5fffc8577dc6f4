#include "control/spec_parser.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/error.h"
#include "core/json.h"
#include "schedule/scheduler.h"
#include "search/searcher.h"

namespace stretto {
namespace {

struct Call {
  std::string name;
  std::vector<std::string> arguments;
};

// None if it has no brackets. Commas in quotes or inner brackets do not part arguments.
std::optional<Call> parse_call(std::string_view written) {
  const std::size_t open = written.find('(');
  if (open == std::string_view::npos || written.starts_with('"') || written.starts_with('\''))
    return std::nullopt;
  require(written.ends_with(')'), "'{}' lacks its closing bracket.", cut(written, 80));
  Call call{std::string(trimmed(written.substr(0, open))), {""}};
  char quote = 0;
  int depth = 0;
  for (const char letter : written.substr(open + 1, written.size() - open - 2)) {
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if ((letter == '"' || letter == '\'') && trimmed(call.arguments.back()).empty()) {
      quote = letter;
    } else if (letter == '[' || letter == '(' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == ')' || letter == '}') {
      --depth;
    } else if (letter == ',' && depth == 0) {
      call.arguments.emplace_back();
      continue;
    }
    call.arguments.back() += letter;
  }
  if (trimmed(call.arguments.back()).empty()) call.arguments.pop_back();
  return call;
}

Space make_range(const RangeName& range, const std::vector<std::string>& arguments) {
  require(arguments.size() == (range.stepped ? 3U : 2U), "{} takes {}{}.", range.name,
          range.kind == SpaceKind::normal ? "a mean, a deviation" : "a lower bound, an upper bound",
          range.stepped ? " and a step" : " and no more");
  std::array<double, 3> numbers = {0, 0, range.kind == SpaceKind::integer ? 1.0 : 0.0};
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const auto number = parse_number(trimmed(arguments[at]));
    require(number.has_value(), "'{}' is not a number.", trimmed(arguments[at]));
    numbers.at(at) = number.value_or(Value()).number().value_or(0);
  }
  if (range.kind == SpaceKind::normal) return normal(numbers[0], numbers[1], numbers[2]);
  return (range.kind == SpaceKind::real ? real_range : integer_range)(numbers[0], numbers[1],
                                                                      numbers[2], range.log);
}

template <typename Kind>
Spec parse_spec(std::string_view written) {
  written = trimmed(written);
  const Call call = parse_call(written).value_or(Call{std::string(written)});
  const Algorithm& algorithm = Registered<Kind>::find(call.name).about;
  require(!algorithm.help.empty(), "The {} {} cannot be chosen by its name.", Kind::kNoun,
          algorithm.name);
  std::vector<std::string> allowed;
  for (const auto& declared : {algorithm.options, Kind::common_options()}) {
    for (const AlgorithmOption& option : declared) allowed.emplace_back(option.name);
  }
  Dict options;
  for (const std::string& argument : call.arguments) {
    const std::size_t equals = argument.find('=');
    require(equals != std::string::npos, "Write the options of {} as name=value, not '{}'.",
            call.name, trimmed(argument));
    const std::string name(trimmed(std::string_view(argument).substr(0, equals)));
    if (std::ranges::find(allowed, name) == allowed.end())
      fail_unknown("option of " + call.name, name, allowed);
    set(options, name, parse_value(trimmed(std::string_view(argument).substr(equals + 1))));
  }
  return {std::string(algorithm.name), std::move(options)};
}

}  // namespace

Value parse_scalar(std::string_view written) {
  written = trimmed(written);
  if (written.size() >= 2 && (written[0] == '"' || written[0] == '\'') &&
      written.back() == written[0])
    return std::string(written.substr(1, written.size() - 2));
  if (written == "true" || written == "false") return written == "true";
  if (written == "null") return {};
  const bool padded = written.size() > 1 && written[0] == '0' &&
                      std::isdigit(static_cast<unsigned char>(written[1])) != 0;
  const bool has_digit = written.find_first_of("0123456789") != std::string_view::npos;
  return (has_digit && !padded ? parse_number(written) : std::nullopt)
      .value_or(Value(std::string(written)));
}

Value parse_value(std::string_view written) {
  if (!written.starts_with('[') && !written.starts_with('{')) return parse_scalar(written);
  if (auto json = parse_json(written)) return *std::move(json);
  require(written.starts_with('[') && written.ends_with(']'), "'{}' is not JSON.",
          cut(written, 80));
  List list;
  for (const std::string& element : split(written.substr(1, written.size() - 2), ','))
    list.push_back(parse_scalar(element));
  return list;
}

Space parse_domain(std::string_view written) {
  written = trimmed(written);
  const auto call = parse_call(written);
  if (!call) {
    Value value = parse_scalar(written);
    require(value != Value(std::string(written)) || written.find(',') == std::string_view::npos,
            "For several values write choice({0}) or grid({0}), and for one text put it in quotes.",
            written);
    return constant(std::move(value));
  }
  if (call->name == "choice" || call->name == "grid" || call->name == "grid_search") {
    std::vector<Space> options;
    for (const std::string& argument : call->arguments)
      options.push_back(constant(parse_value(trimmed(argument))));
    // The values may come as one list, as in Python's choice([a, b]).
    if (const List* listed = options.size() == 1 ? options[0].value.as<List>() : nullptr) {
      const List values = *listed;
      options.clear();
      for (const Value& value : values) options.push_back(constant(value));
    }
    return (call->name == "choice" ? choice : grid)(std::move(options));
  }
  std::vector<std::string> names = {"choice", "grid"};
  for (const RangeName& range : kRangeNames) {
    if (range.name == call->name) return make_range(range, call->arguments);
    names.emplace_back(range.name);
  }
  fail_unknown("domain", call->name, names);
}

Spec parse_searcher(std::string_view written) { return parse_spec<SearcherKind>(written); }

Spec parse_scheduler(std::string_view written) { return parse_spec<SchedulerKind>(written); }

std::string describe(const Spec& spec) {
  std::vector<std::string> parts;
  if (const Dict* options = spec.options.as<Dict>()) {
    for (const auto& [name, value] : *options)
      parts.push_back(format("{}={}", to_text(name), brief_text(value)));
  }
  return parts.empty() ? spec.name : format("{}({})", spec.name, join(parts, ", "));
}

}  // namespace stretto
