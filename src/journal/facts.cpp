#include "journal/facts.h"

namespace stretto {

std::optional<Settings> settings_after(const Fact& fact, const Settings& settings) {
  if (const auto* instructed = std::get_if<Instructed>(&fact)) {
    if (const auto* change = instructed->accepted<SetInstruction>())
      return changed_by(*change, settings);
  }
  const auto* defined = std::get_if<TrialDefined>(&fact);
  if (defined == nullptr || defined->domains.empty()) return std::nullopt;
  Settings changed = settings;
  for (const auto& [name, domain] : defined->domains) set_member(changed.space, name, domain);
  return changed;
}

bool changes_space(const Fact& fact) {
  if (const auto* defined = std::get_if<TrialDefined>(&fact)) return !defined->domains.empty();
  const auto* instructed = std::get_if<Instructed>(&fact);
  const auto* change = instructed == nullptr ? nullptr : instructed->accepted<SetInstruction>();
  return change != nullptr && !change->domains.empty();
}

}  // namespace stretto
