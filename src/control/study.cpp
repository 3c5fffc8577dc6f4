#include "control/study.h"

#include <cmath>

#include "core/error.h"
#include "os/clock.h"
#include "search/feed.h"

namespace stretto {

Study::Study(const Settings& settings) : policies_(settings), searcher_(make_searcher(settings)) {
  require(settings.effective_objective().complete(), R"(A study needs a mode: "min" or "max".)");
  require(!policies_.scheduler_clones(),
          "A study cannot clone trials. Run a sweep for population based training.");
  record(RunStarted{settings});
  // The trials ask for nothing, so one empty node holds them all.
  record(NodeJoined{});
}

void Study::record(Fact fact) {
  const Entry entry{0, std::move(fact)};
  policies_.absorb(entry);
  stretto::tell(*searcher_, entry);
  if (auto task = policies_.take_forecast_task())
    policies_.on_forecast(make_forecast(*std::move(task)));
}

std::optional<TrialId> Study::ask() {
  if (!policies_.state().has_undrawn_trials()) return std::nullopt;
  const auto trial = static_cast<TrialId>(started_at_.size());
  searcher_->on_advice(policies_.scheduler().advice());
  Suggestion suggestion = searcher_->suggest(trial);
  auto* config = std::get_if<Value>(&suggestion);
  if (config == nullptr) return std::nullopt;
  started_at_.push_back(steady_now());
  record(TrialCreated{.trial = trial, .config = std::move(*config), .directory = "unused"});
  record(AttemptPlaced{trial, Placement(1)});
  return trial;
}

const Trial& Study::open(TrialId trial) const {
  require(index_of(trial) < started_at_.size(), "Trial {} has not been asked for.",
          index_of(trial));
  const Trial& known = policies_.state().trial(trial);
  require(!known.is_final(), "Trial {} has already ended.", index_of(trial));
  return known;
}

Report Study::next_report(const Trial& trial, double value) const {
  return {.sequence = trial.sequence() + 1,
          .metrics = Dict{{policies_.state().objective().metric, value}},
          .total_seconds = steady_now() - started_at_[index_of(trial.id)]};
}

bool Study::report(TrialId trial, double value) {
  const Trial& known = open(trial);
  Report report = next_report(known, value);
  const Decision decision = policies_.judge(known, report, false);
  report.verdict = decision.verdict;
  record(Reported{trial, std::move(report)});
  if (decision.verdict == Verdict::proceed) return true;
  stopped_.insert(trial);
  end(known, decision.reason);
  return false;
}

void Study::tell(TrialId trial, std::optional<double> value) {
  // A loop may break when it is told to, and still come to its tell().
  if (stopped_.erase(trial) > 0) return;
  const Trial& known = open(trial);
  require(value || known.last, "Trial {} has reported nothing, so tell() needs its value.",
          index_of(trial));
  if (value && value != known.value) record(Reported{trial, next_report(known, *value)});
  end(known, StopReason::returned);
}

void Study::fail(TrialId trial) {
  record(StatusChanged{open(trial).id, TrialStatus::failed, StopReason::none, Failure{}});
}

void Study::end(const Trial& trial, StopReason reason) {
  record(StatusChanged{trial.id, TrialStatus::terminated, reason});
  // A trial that was pruned is the best only until any has completed.
  const auto standing = [&](TrialId id) {
    const RunState& run = policies_.state();
    return std::pair(run.trial(id).completed(), run.objective().score(value(id)));
  };
  if (std::isfinite(value(trial.id)) && (!best_ || standing(trial.id) > standing(*best_)))
    best_ = trial.id;
}

}  // namespace stretto
