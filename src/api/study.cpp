#include "control/study.h"

#include <mutex>

#include "api/internals.h"

namespace stretto::tune {

struct Study::State {
  explicit State(const Settings& settings) : study(settings) {}

  auto locked(const auto& action) {
    const std::scoped_lock lock(mutex);
    return publicly(action);
  }
  Suggestion suggestion(TrialId trial) const {
    return {index_of(trial), to_config(study.config(trial))};
  }

  std::mutex mutex;
  stretto::Study study;
};

Study::Study(const Space& space, const Search& search)
    : state_(publicly(
          [&] { return std::make_shared<State>(Internals::settings_for(space, search, -1)); })) {}

std::optional<Suggestion> Study::ask() {
  return state_->locked([&] {
    const auto trial = state_->study.ask();
    return trial ? std::optional(state_->suggestion(*trial)) : std::nullopt;
  });
}

bool Study::report(const Suggestion& trial, double value) {
  return state_->locked([&] { return state_->study.report(TrialId{trial.number}, value); });
}

void Study::tell(const Suggestion& trial, std::optional<double> value) {
  state_->locked([&] { state_->study.tell(TrialId{trial.number}, value); });
}

void Study::fail(const Suggestion& trial) {
  state_->locked([&] { state_->study.fail(TrialId{trial.number}); });
}

std::optional<Study::Best> Study::best() const {
  return state_->locked([&] {
    const auto trial = state_->study.best();
    return trial ? std::optional(Best{state_->suggestion(*trial), state_->study.value(*trial)})
                 : std::nullopt;
  });
}

}  // namespace stretto::tune
