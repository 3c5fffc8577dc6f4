#include "journal/settings.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/overloaded.h"
#include "core/registry.h"
#include "space/variants.h"

namespace stretto {
namespace {

double checked_number(const Setting& setting, const Value& value) {
  const std::string name = setting_name(setting.id);
  const double number = value.number().value_or(NAN);
  require(!std::isnan(number), "{} must be a number, not '{}'.", name, brief_text(value));
  if (setting.type == Setting::Type::seconds) {
    require(number > 0, "{} must be above 0, not {:g}.", name, number);
  } else if (setting.type == Setting::Type::bytes) {
    require(number >= 0, "{} is a number of bytes, and cannot be {:g}.", name, number);
  } else if (setting.type == Setting::Type::count || setting.type == Setting::Type::whole) {
    const int least = setting.type == Setting::Type::count ? 1 : 0;
    require(value.as<std::int64_t>() != nullptr, "{} must be a whole number, not {}.", name,
            brief_text(value));
    require(number >= least || (setting.may_be_unlimited && number == -1),
            "{} must be at least {}{}, not {}.", name, least,
            setting.may_be_unlimited ? ", or -1 for no limit" : "", brief_text(value));
  }
  return number;
}

std::optional<std::uint64_t> sampled_trials(const Settings& settings) {
  if (checked_number(setting_with("num_samples"), settings.num_samples) == -1) return std::nullopt;
  const Variants variants(settings.searcher, settings.space, 0);
  const double count = std::min(variants.count(static_cast<double>(settings.num_samples)),
                                settings.searcher.number("most_trials", HUGE_VAL));
  // A run with more trials than ids can number is, in practice, one that something else ends.
  if (count > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint64_t>(count);
}

}  // namespace

Spelling Settings::spelling() const {
  if (program() != nullptr) return Spelling::command;
  return trainable == kCallableName ? Spelling::plain : Spelling::python;
}

std::string Settings::name_of(std::string_view id) const {
  return spell_settings(setting_name(id), spelling());
}

Objective Settings::effective_objective() const {
  Objective own{scheduler.string("metric"), parse_mode(scheduler.string("mode"))};
  require((own.metric.empty() || objective.metric.empty()) &&
              (own.mode == Mode::unset || objective.mode == Mode::unset),
          "metric or mode is set on both the run and the scheduler. Remove it from the scheduler, "
          "which takes the run's.");
  if (own.metric.empty()) own.metric = objective.metric;
  if (own.mode == Mode::unset) own.mode = objective.mode;
  // A trial that reports a bare number has it stored under this name.
  if (own.metric.empty() && own.mode != Mode::unset) own.metric = "_metric";
  return own;
}

// No point of a grid may be left out, so there the reruns come on top.
std::optional<std::uint64_t> Settings::planned_trials() const {
  const auto sampled = sampled_trials(*this);
  return sampled && contains(space, SpaceKind::grid) ? *sampled + planned_reruns() : sampled;
}

std::uint64_t Settings::planned_reruns() const {
  constexpr std::uint64_t kMostForEach = 4;
  constexpr std::uint64_t kTrialsForEachRerun = 3;
  if (!rerun_best) return 0;
  const auto sampled = contains(space, SpaceKind::grid) ? std::nullopt : sampled_trials(*this);
  const std::uint64_t affordable = sampled.value_or(UINT64_MAX) / kTrialsForEachRerun;
  return finalist_count() * std::min(kMostForEach, affordable / finalist_count());
}

std::uint64_t Settings::finalist_count() const {
  const auto best = std::clamp<std::int64_t>(rerun_best.value_or(1), 1, UINT32_MAX);
  return static_cast<std::uint64_t>(best) + (has_starting_config() ? 1 : 0);
}

bool Settings::has_starting_config() const {
  const Value* points = searcher.option("points_to_evaluate");
  return points != nullptr && points->sequence() != nullptr && !points->sequence()->empty();
}

Value Setting::get(const Settings& settings) const {
  return std::visit(
      Overloaded{
          [](const Mode* mode) { return Value(std::string(name_of(*mode))); },
          [](const std::uint64_t* seed) { return Value(static_cast<std::int64_t>(*seed)); },
          []<typename T>(const std::optional<T>* maybe) {
            return *maybe ? Value(**maybe) : Value();
          },
          []<typename T>(const T* plain) { return Value(*plain); },
      },
      field(const_cast<Settings&>(settings)));
}

void Setting::set(Settings& settings, const Value& value) const {
  const auto whole = [&] {
    checked_number(*this, value);
    require(value.as<std::int64_t>() != nullptr, "{} must be a whole number.", setting_name(id));
    return *value.as<std::int64_t>();
  };
  std::visit(Overloaded{
                 [&](Mode* mode) { *mode = parse_mode(to_text(value)); },
                 [&](std::string* string) { *string = to_text(value); },
                 [&](bool* on) { *on = checked_number(*this, value) != 0; },
                 [&](std::uint64_t* seed) {
                   *seed = settings.trial_seed = static_cast<std::uint64_t>(whole());
                 },
                 [&](std::int64_t* number) { *number = whole(); },
                 [&](std::optional<std::int64_t>* number) { *number = whole(); },
                 [&](auto* number) { *number = checked_number(*this, value); },
             },
             field(settings));
}

void Setting::change_on_restore(Settings& settings, const Value& value) const {
  const Value stored = get(settings);
  require(change != Change::never || value == stored || stored == Value(""),
          "A restore cannot change {}, which is {}.", setting_name(id), brief_text(stored));
  const double wanted = value.number().value_or(NAN);
  const bool lowers = wanted >= 0 && wanted < stored.number();
  require(change != Change::upwards || !lowers,
          "{} is the total for the whole run, which has {}. A restore can raise it, but not lower "
          "it to {}.",
          setting_name(id), brief_text(stored), brief_text(value));
  set(settings, value);
}

const Setting& setting_with(std::string_view id) {
  const auto* found = std::ranges::find(kSettings, id, &Setting::id);
  if (found != kSettings.end()) return *found;
  std::vector<std::string> known;
  known.reserve(kSettings.size());
  for (const Setting& setting : kSettings) known.emplace_back(setting.id);
  fail_unknown("setting", id, known);
}

std::string spell_settings(std::string_view message, Spelling spelling) {
  std::string spelled;
  bool is_marked = true;
  for (const std::string& part : split(message, kSettingMark.front())) {
    is_marked = !is_marked;
    const std::string_view id = std::string_view(part).substr(0, part.find('='));
    const auto* setting = std::ranges::find(kSettings, id, &Setting::id);
    const bool has_value = id.size() < part.size();
    if (!is_marked || setting == kSettings.end() || spelling == Spelling::plain) {
      spelled += part;
    } else if (spelling == Spelling::command) {
      // The command takes "loss" as loss, and {"licence": 1} as licence=1.
      std::string value = has_value ? " " + replaced(part.substr(id.size() + 1), ": ", "=") : "";
      std::erase_if(value,
                    [](char letter) { return letter == '"' || letter == '{' || letter == '}'; });
      append(spelled, "--{}{}", setting->flag, value);
    } else {
      spelled += has_value ? format("{}({})", setting->home, part) : part;
    }
  }
  return spelled;
}

}  // namespace stretto
