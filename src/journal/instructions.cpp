#include "journal/instructions.h"

#include <algorithm>

#include "core/error.h"
#include "space/edit.h"

namespace stretto {

Settings changed_by(const SetInstruction& change, Settings settings) {
  for (const auto& [key, value] : change.settings) {
    const Setting& setting = setting_with(to_text(key));
    require(std::ranges::count(kLiveSettings, setting.id) > 0,
            "{} cannot change while a run goes on.", setting_name(setting.id));
    const auto lift = []<typename Field>(Field* field) {
      if constexpr (requires { field->reset(); }) field->reset();
    };
    if (value.number() == -1 && !setting.may_be_unlimited) {
      std::visit(lift, setting.field(settings));
    } else {
      setting.set(settings, value);
    }
  }
  for (const auto& [name, domain] : change.domains)
    settings.space = with_domain(std::move(settings.space), name, domain);
  if (change.lent_gpus) settings.lent_gpus = *change.lent_gpus;
  return settings;
}

}  // namespace stretto
