#include "journal/upgrade.h"

namespace stretto {

void upgrade(Fact& fact) {
  if (auto* loan = std::get_if<FormatOneLoan>(&fact)) {
    fact = Allocated{.trial = loan->trial,
                     .request = {std::move(loan->wanted)},
                     .placement = std::move(loan->placement),
                     .cause = Allocated::Cause::loan};
  } else if (auto* started = std::get_if<RunStarted>(&fact)) {
    // Three schedulers were stored as options of others.
    Spec& scheduler = started->settings.scheduler;
    const auto has = [&](std::string_view name) {
      return scheduler.option(name) != nullptr && *scheduler.option(name) != Value(false);
    };
    if (scheduler.name.empty()) scheduler.name = "fifo";
    if (scheduler.name == "pbt" && has("bandit")) scheduler.name = "pb2";
    if (scheduler.name == "hyperband" && has("most_halving_first")) scheduler.name = "hb_bohb";
    if (scheduler.name == "asha" && has("rungs")) scheduler.name = "early_terminate";
    std::string& searcher = started->settings.searcher.name;
    if (searcher.empty() || searcher == "variants") searcher = "random";
  }
}

}  // namespace stretto
