#include "search/feed.h"

#include "core/overloaded.h"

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
                 [&](const TrialCreated& fact) { searcher.on_created(fact.trial, fact.config); },
                 [&](const Reported& fact) { searcher.on_report(fact.trial, fact.report); },
                 [&](const StatusChanged& fact) {
                   if (const auto end = end_of(fact)) searcher.on_ended(fact.trial, *end);
                 },
                 [](const auto&) {},
             },
             entry.fact);
}

}  // namespace stretto
