#include "core/registry.h"

#include <cctype>

#include "core/error.h"

namespace stretto {

bool Algorithm::is_called(std::string_view wanted) const {
  const auto matches = [&](std::string_view own) {
    return std::ranges::equal(own, wanted, {}, {},
                              [](unsigned char letter) { return std::tolower(letter); });
  };
  return matches(name) || std::ranges::any_of(aliases, matches);
}

Spec Algorithm::with_defaults(Spec spec) const {
  spec.name = name;
  if (spec.options.is_none()) spec.options = Dict{};
  Dict* given = spec.options.as<Dict>();
  require(given != nullptr, "The options of {} must be a dict.", name);
  for (const AlgorithmOption& option : options) {
    if (spec.option(option.name) == nullptr) set(*given, std::string(option.name), option.fallback);
  }
  return spec;
}

void fail_unknown(std::string_view kind, std::string_view name,
                  const std::vector<std::string>& known, std::vector<std::string> aliases) {
  constexpr std::size_t kMostListed = 16;
  aliases.insert(aliases.begin(), known.begin(), known.end());
  fail(ErrorKind::invalid, "There is no {} named '{}'. The nearest is '{}'{}.", kind, cut(name, 80),
       nearest(cut(name, 80), aliases).value_or(""),
       known.size() <= kMostListed ? ". The choices are " + join(known, ", ") : "");
}

}  // namespace stretto
