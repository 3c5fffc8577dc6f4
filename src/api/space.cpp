// Spaces and configs.
#include "api/internals.h"
#include "control/new_run.h"
#include "control/spec_parser.h"

namespace stretto::tune {
namespace {

stretto::Space fixed(const Scalar& scalar) {
  return stretto::constant(std::visit([](const auto& held) { return Value(held); }, scalar));
}

std::vector<stretto::Space> fixed(const std::vector<Scalar>& scalars) {
  std::vector<stretto::Space> spaces;
  spaces.reserve(scalars.size());
  for (const Scalar& scalar : scalars) spaces.push_back(fixed(scalar));
  return spaces;
}

const Scalar& named(const Config& config, const std::string& name) {
  if (const auto found = config.values.find(name); found != config.values.end())
    return found->second;
  std::vector<std::string> known;
  known.reserve(config.values.size());
  for (const auto& [other, value] : config.values) known.push_back(other);
  if (known.empty())
    throw Error(stretto::format("There is no parameter '{}': the config is empty.", name));
  return publicly([&]() -> const Scalar& { fail_unknown("parameter", name, known); });
}

template <typename T>
const T& typed(const Config& config, const std::string& name, std::string_view kind) {
  const Scalar& scalar = named(config, name);
  if (const T* held = std::get_if<T>(&scalar)) return *held;
  throw Error(stretto::format("The parameter '{}' is {}, which is not {}.", name,
                              brief_text(fixed(scalar).value), kind));
}

}  // namespace

double Config::real(const std::string& name) const {
  const auto* whole = std::get_if<std::int64_t>(&named(*this, name));
  return whole != nullptr ? static_cast<double>(*whole) : typed<double>(*this, name, "a number");
}
std::int64_t Config::integer(const std::string& name) const {
  return typed<std::int64_t>(*this, name, "an integer");
}
bool Config::flag(const std::string& name) const {
  return typed<bool>(*this, name, "true or false");
}
const std::string& Config::text(const std::string& name) const {
  return typed<std::string>(*this, name, "text");
}

Config to_config(const Value& value) {
  Config config;
  for (const auto& [name, leaf] : flatten(value)) {
    config.values[name] = std::visit(
        [&]<typename T>(const T& held) -> Scalar {
          if constexpr (std::is_arithmetic_v<T>) return held;
          return to_text(*leaf);
        },
        leaf->variant());
  }
  return config;
}

Dict to_dict(const Metrics& metrics) {
  Dict dict;
  for (const auto& [name, value] : metrics) dict.push_back({name, value});
  return dict;
}

Space& Internals::add(Space& space, const std::string& name,
                      const std::function<stretto::Space()>& make) {
  Space::Tree tree = space.tree_ ? *space.tree_ : Space::Tree();
  try {
    set_member(tree.space, name, make());
  } catch (const stretto::Error& error) {
    throw Error(stretto::format("The parameter '{}': {}", name, error.what()));
  }
  space.tree_ = std::make_shared<Space::Tree>(std::move(tree));
  return space;
}

Space& Space::uniform(const std::string& name, double lower, double upper) {
  return Internals::add(*this, name, [&] { return real_range(lower, upper, 0, false); });
}
Space& Space::loguniform(const std::string& name, double lower, double upper) {
  return Internals::add(*this, name, [&] { return real_range(lower, upper, 0, true); });
}
Space& Space::randint(const std::string& name, std::int64_t lower, std::int64_t upper) {
  return Internals::add(*this, name, [&] {
    return integer_range(static_cast<double>(lower), static_cast<double>(upper), 1, false);
  });
}
Space& Space::choice(const std::string& name, const std::vector<Scalar>& options) {
  return Internals::add(*this, name, [&] { return stretto::choice(fixed(options)); });
}
Space& Space::grid(const std::string& name, const std::vector<Scalar>& values) {
  return Internals::add(*this, name, [&] { return stretto::grid(fixed(values)); });
}
Space& Space::constant(const std::string& name, const Scalar& value) {
  return Internals::add(*this, name, [&] { return fixed(value); });
}
Space& Space::add(const std::string& name, const std::string& domain) {
  return Internals::add(*this, name, [&] { return parse_domain(domain); });
}

Settings Internals::settings_for(const Space& space, const Search& search,
                                 std::int64_t usual_samples) {
  Settings settings = new_settings();
  if (space.tree_) settings.space = space.tree_->space;
  settings.objective = {search.metric, parse_mode(search.mode)};
  settings.num_samples =
      search.samples.value_or(contains(settings.space, SpaceKind::grid) ? 1 : usual_samples);
  settings.searcher = parse_searcher(search.searcher);
  settings.scheduler = parse_scheduler(search.scheduler);
  if (search.seed) settings.search_seed = settings.trial_seed = *search.seed;
  default_mutations(settings);
  return settings;
}

}  // namespace stretto::tune
