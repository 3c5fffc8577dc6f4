#include "cli/setting_options.h"

#include "core/text.h"

namespace stretto {
namespace {

Value parse_as(Setting::Type type, const std::string& written) {
  switch (type) {
    case Setting::Type::count:
    case Setting::Type::whole:
    case Setting::Type::seed: return parse_whole(written);
    case Setting::Type::real: return parse_real(written);
    // `stretto set` lifts a limit with -1, and all else refuses that.
    case Setting::Type::seconds: return written == "-1" ? -1 : parse_seconds(written);
    case Setting::Type::bytes: return parse_bytes(written);
    case Setting::Type::flag: return parse_switch(written);
    default: return written;
  }
}

const char* value_name_for(Setting::Type type) {
  switch (type) {
    case Setting::Type::seconds: return "TIME";
    case Setting::Type::bytes: return "SIZE";
    case Setting::Type::flag: return "";
    case Setting::Type::text: return "NAME";
    case Setting::Type::mode: return "min|max";
    default: return "N";
  }
}

}  // namespace

std::string default_text(const Setting& setting) {
  if (setting.field == nullptr || setting.type == Setting::Type::seed) return "";
  const Value fallback = setting.get(Settings());
  return fallback.is_none() || fallback == Value(false) ? "" : brief_text(fallback);
}

Option setting_option(std::string_view id, std::function<void(const Value&)> apply,
                      std::string value_name) {
  const Setting& setting = setting_with(id);
  std::string help(setting.help);
  if (setting.may_be_unlimited) help += "; -1 for no limit";
  return {std::string(setting.flag),
          value_name.empty() ? value_name_for(setting.type) : std::move(value_name), help,
          [&setting, apply = std::move(apply)](const std::string& written) {
            apply(parse_as(setting.type, written));
          }};
}

std::vector<Option> setting_options(Settings& settings, bool resumes) {
  std::vector<Option> options;
  for (const Setting& setting : kSettings) {
    if (setting.field == nullptr || (resumes && setting.change == Setting::Change::never)) continue;
    options.push_back(setting_option(setting.id, [&, resumes](const Value& value) {
      resumes ? setting.change_on_restore(settings, value) : setting.set(settings, value);
    }));
    // A run that exists keeps its own value, and not the default.
    if (const std::string fallback = default_text(setting); !resumes && !fallback.empty())
      append(options.back().help, " ({})", fallback);
  }
  return options;
}

}  // namespace stretto
