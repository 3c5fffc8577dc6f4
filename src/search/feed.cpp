#include "search/feed.h"

#include <algorithm>

#include "core/overloaded.h"
#include "space/encoding.h"
#include "space/sample.h"

namespace stretto {
namespace {

std::optional<TrialEnd> end_of(const StatusChanged& change) {
  switch (change.status) {
    case TrialStatus::paused: return TrialEnd::paused;
    case TrialStatus::failed: return TrialEnd::failed;
    case TrialStatus::terminated:
      return is_full_course(change.reason) ? TrialEnd::completed : TrialEnd::cut_short;
    default: return std::nullopt;
  }
}

}  // namespace

SearchTask search_task(const Settings& settings) {
  return {settings.searcher,    settings.space,       settings.effective_objective(),
          settings.search_seed, settings.num_samples, settings.scheduler.name != "fifo"};
}

std::unique_ptr<Searcher> make_searcher(const Settings& settings) {
  return make_searcher(search_task(settings));
}

void tell(Searcher& searcher, const Entry& entry) {
  std::visit(Overloaded{
                 [&](const TrialCreated& fact) {
                   fact.is_added ? searcher.on_added(fact.trial, fact.config)
                                 : searcher.on_created(fact.trial, fact.config);
                 },
                 [&](const TrialDefined& fact) { searcher.on_defined(fact.trial, fact.config); },
                 [&](const Reported& fact) { searcher.on_report(fact.trial, fact.report); },
                 [&](const StatusChanged& fact) {
                   if (const auto end = end_of(fact)) searcher.on_ended(fact.trial, *end);
                 },
                 [](const auto&) {},
             },
             entry.fact);
}

bool concerns_any_searcher(const Entry& entry) {
  const auto* created = std::get_if<TrialCreated>(&entry.fact);
  return created != nullptr && created->is_added;
}

// Some searchers choose their model, or when it begins, by the number of samples.
bool outdates_searcher(const Entry& entry) {
  const auto* instructed = std::get_if<Instructed>(&entry.fact);
  const auto* change = instructed == nullptr ? nullptr : instructed->accepted<SetInstruction>();
  return changes_space(entry.fact) ||
         (change != nullptr && std::ranges::count(change->settings, "num_samples", &Item::key) > 0);
}

Suggestion answer_to(const Prepare& prepare, Searcher& searcher, std::uint64_t seed) {
  if (prepare.config) return *prepare.config;
  searcher.on_advice(prepare.advice);
  if (!prepare.within) return searcher.suggest(prepare.trial);
  Random random = random_for(seed, SeedUse::addition, index_of(prepare.trial));
  const auto wanted = searcher.suggest_for_added(prepare.trial);
  if (!wanted) return sample(*prepare.within, 0, random);
  // What the searcher wants is kept as far as it lies within that part.
  const Encoding encoding(*prepare.within);
  return encoding.decode(encoding.snap(encoding.encode(*wanted), random));
}

}  // namespace stretto
