#include "control/study.h"

#include <cmath>

#include "core/error.h"
#include "engine/search_feed.h"
#include "engine/validate.h"
#include "os/clock.h"

namespace stretto {

Study::Study(const Settings& settings)
    : objective_(effective_objective(settings.scheduler, settings.objective)),
      planned_(count_planned_trials(settings.searcher, settings.space, settings.num_samples)) {
  require(objective_.complete(), R"(A study needs a mode: "min" or "max".)");
  validate(settings);
  searcher_ = make_searcher(settings);
  scheduler_ = make_scheduler(settings.scheduler, objective_, settings.search_seed);
  require(!scheduler_->clones(),
          "A study cannot clone trials. Run a sweep for population based training.");
  scheduler_->on_plan(planned_);
}

std::optional<TrialId> Study::ask() {
  if (planned_ && trials_.size() >= *planned_) return std::nullopt;
  const auto trial = static_cast<TrialId>(trials_.size());
  Suggestion suggestion = searcher_->suggest(trial);
  auto* config = std::get_if<Value>(&suggestion);
  if (config == nullptr) return std::nullopt;
  searcher_->on_created(trial, *config);
  trials_.push_back({std::move(*config), steady_now(), NAN});
  scheduler_->on_phase(trial, Phase::waiting);
  scheduler_->on_phase(trial, Phase::running);
  return trial;
}

Study::Asked& Study::open(TrialId trial) {
  require(index_of(trial) < trials_.size(), "Trial {} has not been asked for.", index_of(trial));
  require(!trials_[index_of(trial)].ended, "Trial {} has already ended.", index_of(trial));
  return trials_[index_of(trial)];
}

Report Study::add_report(TrialId trial, double value) {
  Asked& asked = open(trial);
  asked.value = value;
  Report report{.sequence = ++asked.reports,
                .metrics = Dict{{objective_.metric, value}},
                .total_seconds = steady_now() - asked.started};
  searcher_->on_report(trial, report);
  return report;
}

bool Study::report(TrialId trial, double value) {
  const Decision decision = scheduler_->on_report(trial, add_report(trial, value));
  if (decision.verdict == Verdict::proceed) return true;
  trials_[index_of(trial)].stopped = true;
  end(trial, is_full_course(decision.reason) ? TrialEnd::completed : TrialEnd::cut_short);
  return false;
}

void Study::tell(TrialId trial, std::optional<double> value) {
  // So a loop may break when it is told to, and still come to its tell().
  if (index_of(trial) < trials_.size() && std::exchange(trials_[index_of(trial)].stopped, false))
    return;
  const Asked& asked = open(trial);
  require(value || asked.reports > 0, "Trial {} has reported nothing, so tell() needs its value.",
          index_of(trial));
  if (value && *value != asked.value) add_report(trial, *value);
  end(trial, TrialEnd::completed);
}

void Study::fail(TrialId trial) {
  open(trial).value = NAN;
  end(trial, TrialEnd::failed);
}

void Study::end(TrialId trial, TrialEnd how) {
  Asked& asked = open(trial);
  asked.ended = true;
  searcher_->on_ended(trial, how);
  scheduler_->on_phase(trial, how == TrialEnd::completed ? Phase::completed : Phase::cut_short);
  // One that was pruned is the best only until any has completed.
  const std::pair standing(how == TrialEnd::completed, objective_.score(asked.value));
  if (!std::isfinite(asked.value) || (best_ && standing <= best_standing_)) return;
  best_ = trial;
  best_standing_ = standing;
}

}  // namespace stretto
